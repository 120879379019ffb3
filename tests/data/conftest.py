import pytest
import xlsxwriter


@pytest.fixture
def write(tmp_path):
    """Save text or bytes in a scratch file, and give its path."""

    def save(content, name="log.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Save comma-separated text as the sheets of a workbook, and give its path."""

    def save(sheets, name="book.xlsx"):
        with xlsxwriter.Workbook(tmp_path / name, {"strings_to_numbers": True}) as book:
            for title, text in sheets.items():
                sheet = book.add_worksheet(title)
                for at, row in enumerate(text.splitlines()):
                    sheet.write_row(at, 0, row.split(","))
        return tmp_path / name

    return save


@pytest.fixture
def listing():
    """A log as (student, item, KCs, result) for each answer, in the log's order."""

    def answers(log):
        return [
            (
                log.students[log.student[at]],
                log.items[log.item[at]],
                "~~".join(log.kcs[kc] for kc in log.tag_kc[log.tag_start[at] : log.tag_start[at + 1]]),
                round(float(log.correct[at]), 3),
            )
            for at in range(len(log))
        ]

    return answers


@pytest.fixture
def notes():
    """A log's notes as one text."""
    return lambda log: "\n".join(log.reading.notes)
