"""Tables with a row for each answer: the plain log, ASSISTments, DataShop, ProgSnap2 and Eedi."""

import re
import shlex
from pathlib import Path

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, NotALogError, Roles, long_answers, positions_in, unread_note
from kcgraph.data.cells import is_blank, number
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.options import Settings
from kcgraph.data.roles import (
    clock_without_colon,
    date_column,
    free_columns,
    kc_column,
    month_column,
    numbering_column,
    people,
    quiz_column,
    typed,
)
from kcgraph.data.table import Table, read_table
from kcgraph.data.tags import joined_ids
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

_DAY_NAMES = names.words("date, day, datum, fecha")
_ROW_NUMBERS = names.words("id, row, index, answer id, response id, log id, event id, attempt id")
_STAGES = names.words("session, session number, lesson, lesson number, round, wave, occasion, term, month")
_SPREADSHEET_TIME = r"^4\d{4}\.\d+$"
_COUNT_OR_CLOCK = r"^(\d+(\.\d+)?|(0?[1-9]|1\d|2[0-3]):\d\d(:\d\d)?)$"

_SKILL = ("skill_id", "list_skill_ids", "skill_name", "skill")

_STEP_RESULT = ("First Attempt", "Correct First Attempt", "Outcome")
_STEP_TIME = ("First Transaction Time", "Step Start Time", "Time")
# R writes points for brackets. It, pandas and Polars add a suffix to a header that repeats.
_KC_MODEL = re.compile(r"KC(?:\s*[(\uff08]|\.\.)(.*?)[)\uff09.](?:\.\d+|_duplicated_\d+)?", re.IGNORECASE)
_BUILT_IN_MODELS = ("singlekc", "uniquestep")
_OUTCOMES = {"ok": "correct", "error": "incorrect", "bug": "incorrect", "unknown": ""}

_CODE_TABLES = ("codestates/codestates.csv", "codestates.csv", "codestates/codestate.csv", "codestate.csv")


class _Chooser:
    """Gives each role its column, from those that no role has yet."""

    def __init__(self, table: Table, settings: Settings) -> None:
        self.table, self.fixed = table, settings.columns
        self.free = free_columns(table, settings)
        self.roles = {role: table.required(name) for role, name in settings.columns.items() if name}

    def give(self, role: str, cells: pl.Expr | None) -> None:
        if cells is not None and role not in self.fixed and role not in self.roles:
            self.roles[role] = cells
            self.free.difference_update(positions_in(cells))

    def named(self, *known: str) -> pl.Expr | None:
        return self.table.column(*known, among=self.free)


def read_plain(table: Table, settings: Settings) -> Answers:
    """A row for each answer. The columns that get no role are named in a note."""
    chooser = _Chooser(table, settings)
    _choose_result(chooser)
    chooser.give("item", chooser.named(*names.ITEM, "question text", "item text"))
    chooser.give("kc", kc_column(table, chooser.free))
    chooser.give("kc_name", None if "kc" in settings.columns else chooser.named(*names.KC_NAME))
    for role, known in (("text", names.ITEM_TEXT), ("out_of", names.OUT_OF), ("code", names.CODE)):
        chooser.give(role, chooser.named(*known))
    for role, cells in people(table, chooser.free, rows_are_students=False).items():
        chooser.give(role, cells)
    chooser.give("quiz", quiz_column(table, chooser.free))
    if {"item", "kc"} <= chooser.roles.keys():
        chooser.give(
            "quiz", numbering_column(table, chooser.free, chooser.roles["item"], chooser.roles["kc"])
        )
    _choose_time(chooser)
    _require_roles(table, chooser.roles)
    if not settings.unordered and not {"time", "quiz"} & {*chooser.roles, *settings.columns}:
        _require_stages_in_order(chooser)
    answers = long_answers(table, settings, chooser.roles)
    if "time" not in chooser.roles and not settings.unordered and (name := _counting_down(chooser)):
        answers.put(order=-pl.col("row").cast(pl.Int64))
        answers.notes.append(f"The column {name!r} counts down, so the newest rows are taken to come first.")
    likely = table.find_all(*names.KC, *names.TIME, *names.CORRECT, *names.PERSON, among=chooser.free)
    answers.notes += unread_note(
        table, [*likely, *sorted(chooser.free)], " To use one, give --column ROLE=NAME."
    )
    return answers


def _choose_result(chooser: _Chooser) -> None:
    """A result, or else a response and its key. A column named ``correct`` may hold the right letter."""
    table = chooser.table
    result, response = (table.find(*known, among=chooser.free) for known in (names.CORRECT, names.RESPONSE))
    key = table.find(*names.KEY, among=chooser.free)
    if result is not None and result != response:
        key = result if table.share(result, "^[A-Ea-e]$") > 0.9 and table.keys[result] == "correct" else None
    if response is not None and key is not None and "correct" not in chooser.fixed:
        chooser.give("correct", table.text(response))
        chooser.give("key", table.text(key))
    chooser.give("correct", chooser.named(*names.CORRECT))


def _choose_time(chooser: _Chooser) -> None:
    """A date beats a number, which may be a duration. Beside a mere day, a number may give the ``order``."""
    table, name = chooser.table, chooser.fixed.get("time")
    if name is not None:
        if name and table.share(at := table.position(name), r"\d:\d\d") == 0:
            clocks = [other for other in chooser.free if table.share(other, r"^\d\d?:\d\d") > 0.5]
            if (date := date_column(table, [at, *clocks])) is not None:
                chooser.roles["time"] = date
                chooser.free.difference_update(positions_in(date))
        return
    chooser.give("time", date_column(table, chooser.free, chooser.roles.get("student")))
    is_timed = "time" in chooser.roles and any(
        table.share(at, r"\d:\d\d|\d{10}") for at in positions_in(chooser.roles["time"])
    )
    numbers = table.find_all(*_DAY_NAMES, *names.TIME, *names.ORDER, among=chooser.free)
    numbers += [at for at in chooser.free - {*numbers} if table.share(at, _SPREADSHEET_TIME) > 0.9]
    numbers = [at for at in numbers if table.sample[at] and table.dtypes[at] != pl.Duration]
    if "time" not in chooser.roles and numbers:
        chooser.give("time", typed(table, first := numbers.pop(0)))
        is_timed = first not in table.find_all(*_DAY_NAMES)
    if not chooser.roles.keys() & {"time", "quiz"}:
        chooser.give("time", month_column(table, chooser.free, chooser.roles.get("student")))
    orders = table.find_all(*names.ORDER)
    numbers = [
        at for at in numbers if (at in orders or not is_timed) and table.share(at, _COUNT_OR_CLOCK) > 0.9
    ]
    if numbers:
        chooser.give("order", clock_without_colon(table, numbers[:1], chooser.roles["time"]))
        chooser.give("order", table.text(numbers[0]))


def _counting_down(chooser: _Chooser) -> str | None:
    """A column that numbers the attempts or the rows, and only ever falls."""
    table = chooser.table
    keys = {role: chooser.roles[role] for role in ("student", "item", "kc") if role in chooser.roles}
    for at in table.find_all(*names.ATTEMPT, *_ROW_NUMBERS, among=chooser.free):
        rows = table.select(2000, count=number(table.text(at)), **keys)
        within = list(keys) if at in table.find_all(*names.ATTEMPT) else ["student"]
        steps = rows.select(pl.col("count").diff().over(within)).to_series().drop_nulls()
        if len(steps) and (steps < 0).all():
            return table.header[at]
    return None


def _require_stages_in_order(chooser: _Chooser) -> None:
    """Rows with no time are in doubt if a student's session 3 stands above their session 2."""
    table = chooser.table
    for at in table.find_all(*_STAGES, among=chooser.free):
        stage = table.text(at).str.extract(r"^\D*(\d{1,2})$").cast(pl.Int32)
        rows = table.select(2000, stage=stage, student=chooser.roles["student"])
        if rows.select((pl.col("stage").diff().over("student") < 0).any()).item():
            raise KcgraphError(
                f"{table.name} has no times, and its rows do not follow the column {table.header[at]!r}. "
                f"Go by that with --column {shlex.quote(f'time={table.header[at]}')}, or by the rows with "
                "--column time= (with no name)."
            )


def _require_roles(table: Table, roles: Roles) -> None:
    missing = [role for role in ("student", "correct") if role not in roles]
    missing += [] if roles.keys() & {"item", "kc"} else ["kc"]
    if len(missing) == 3 and any(
        name in cells for name, cells in zip(table.header, table.sample, strict=True)
    ):
        raise NotALogError(f"{table.name} has no header. Add a first row such as student,item,kc,correct.")
    if missing:
        raise NotALogError(
            f"{table.name} has no {' or '.join(map(repr, missing))} column. Its columns are "
            f"{listed(table.header)}. If it has a row for each answer, name the right one with "
            f"--column {missing[0]}=NAME. If it has a column for each question, those must hold marks, or "
            "responses with a row named Key."
        )
    for role, cells in roles.items():
        for name in (table.header[at] for at in positions_in(cells)):
            if table.header.count(name) > 1:
                raise KcgraphError(f"{table.name} has two columns named {name!r}. Keep one as {role}.")


def read_assistments(table: Table, settings: Settings) -> Answers | None:
    """The sets of 2009, 2012, 2015 and 2017."""
    of_2009_or_2012 = table.has("user_id") and table.find("order_id", "problem_log_id") is not None
    of_2017 = table.has("studentId", "problemId", "startTime")
    is_tagged = (of_2009_or_2012 or of_2017) and table.find(*_SKILL) is not None
    if not (table.has("correct") and (is_tagged or table.has("user_id", "log_id", "sequence_id"))):
        return None
    # 2015 has no skills: each of its problem sets practises one.
    skill, student = table.required(*_SKILL, "sequence_id"), table.required("user_id", "studentId")
    item = table.column("problem_id", *names.ITEM)
    drop = {}
    if (original := table.column("original")) is not None:
        drop["scaffolding step"] = number(original) == 0
    if of_2017 and table.find("attemptCount", "action_num") is not None:
        # Each hint and retry has a row, below the first action on its problem.
        problem = table.required("problemId")
        again = (student == student.shift()) & (problem == problem.shift())
        tries = table.column("attemptCount")
        drop["not a first attempt"] = again if tries is None else again | (number(tries) > 1)
    roles = {
        "student": student,
        "class": table.column("student_class_id"),
        "item": item,
        "kc": pl.when(~is_blank(skill) & (skill != "noskill")).then(joined_ids(skill)),
        "kc_name": table.column("skill_name", "skill") if table.has("skill_id") else None,
        "correct": table.required("correct"),
        "time": table.column("start_time", "timestamp"),
        "order": table.column("order_id", "problem_log_id", "log_id", "action_num"),
    }
    answers = long_answers(table, settings, roles, drop)
    answers.kc_names = {kc: name for kc, name in answers.kc_names.items() if name != "NA"}
    return answers


def read_datashop(table: Table, settings: Settings) -> Answers | None:
    """Student-step and transaction exports, and the KDD Cup files."""
    models: dict[str, list[int]] = {}
    for position, name in enumerate(table.header):
        if match := _KC_MODEL.fullmatch(name):
            models.setdefault(match[1], []).append(position)
    is_tutor_log = models or table.has("Problem Name", "Step Name")
    if not (table.has("Anon Student Id") and is_tutor_log and table.find(*_STEP_RESULT) is not None):
        return None
    is_tagged = models and not settings.has_qmatrix and "kc" not in settings.columns
    model = _chosen_model(list(models), settings.kc_model, table) if is_tagged else None
    outcome = table.required(*_STEP_RESULT).str.to_lowercase()
    times = [pl.when(~is_blank(table.text(at))).then(table.text(at)) for at in table.find_all(*_STEP_TIME)]
    drop = {"study trial": outcome == "study"}
    if (attempt := table.column("Attempt At Step")) is not None:
        drop["not a first attempt"] = number(attempt).ne_missing(1)
    roles = {
        "student": table.required("Anon Student Id"),
        "item": table.joined(table.find_all("Problem Name", "Step Name"), " / "),
        "kc": table.joined(models[model], KC_SEPARATOR) if model else None,
        "correct": outcome.str.replace(".*hint.*", "hint").replace(_OUTCOMES),
        "time": pl.coalesce(times) if times else None,
        "order": table.column("Problem View") if times else None,
    }
    answers = long_answers(table, settings, roles, drop)
    # A step has one first attempt in each view, so a row that another sample repeats is a copy.
    if "time" not in answers.frame or not answers.frame["time"].count():
        answers.remove("order")
    elif "order" not in answers.frame:
        answers.put(order=pl.lit(1))
    if model and len(models) > 1:
        answers.notes.append(f"The KC model is {model!r}. To choose another, use --kc-model.")
    return answers


def _chosen_model(models: list[str], wanted: str | None, table: Table) -> str:
    """The model that the user wants, or else the default one, or else the only one that someone made."""
    if wanted in models:
        return wanted
    named = [model for model in models if model.casefold() == (wanted or "default").casefold()]
    made = [model for model in models if names.key_of(model) not in _BUILT_IN_MODELS] or models
    if named or (wanted is None and len(made) == 1):
        return (named or made)[0]
    fault = f"has no KC model {wanted!r}" if wanted else f"has {len(made)} KC models and no default"
    raise KcgraphError(f"{table.name} {fault}. Choose one with --kc-model NAME: {listed(made, 100)}.")


def read_eedi(table: Table, settings: Settings) -> Answers | None:
    """The check-ins of 2022, and the answers of 2020."""
    of_2022, of_2020 = table.has("ConstructId", "Type"), table.has("AnswerId", "AnswerValue")
    if not (table.has("UserId", "QuestionId", "IsCorrect") and (of_2022 or of_2020)):
        return None
    drop = {}
    if of_2022:
        kind = table.required("Type").str.strip_chars().str.to_lowercase()
        drop = {"lesson": kind == "lesson", "not a first attempt": kind.str.ends_with("retry")}
    roles = {
        "student": table.required("UserId"),
        "item": table.required("QuestionId"),
        "kc": table.column("ConstructId", "SubjectId"),
        "correct": table.required("IsCorrect"),
        "time": table.column("Timestamp", "DateAnswered"),
        "order": table.column("AnswerId") if of_2022 else None,
    }
    answers = long_answers(table, settings, roles, drop)
    if not of_2022 and "time" not in answers.frame and not settings.unordered:
        answers.ordered = False
        answers.notes.append(
            "Eedi's rows are in no order. For one, join DateAnswered from the answer metadata."
        )
    return answers


def read_progsnap2(table: Table, settings: Settings) -> Answers | None:
    """A main table of programming events, with the code beside it."""
    if not table.has("SubjectID", "EventType"):
        return None
    event = table.required("EventType").str.strip_chars().str.to_lowercase()
    result = table.position(settings.columns.get("correct") or "Score", "Correct")
    score: pl.Expr = pl.when(~is_blank(table.text(result))).then(table.text(result))
    # One submission makes several events, and may have its score on two of them or only on its tests.
    scored = set(
        table.select(event=pl.when(score.is_not_null()).then(event).cast(pl.Categorical))["event"].unique()
    )
    kind = next((kind for kind in ("submit", "run.program", "run.test") if kind in scored), "submit")
    drop = {"not a submission": event != kind}
    if kind == "run.test":
        run = [
            event,
            table.required("SubjectID"),
            table.required("ParentEventID", "ExecutionID", "CodeStateID"),
        ]
        score = settings.marking.result(score).min().over(run).cast(pl.String)
        drop["another test of the same submission"] = pl.col("row") != pl.col("row").min().over(run)
    has_states = table.has("CodeStateID") and not table.has("Code") and "code" not in settings.columns
    roles = {
        "student": table.required("SubjectID"),
        "item": table.required(settings.columns.get("item") or "ProblemID", "AssignmentID"),
        "kc": table.column(*names.KC),
        "correct": score,
        "time": table.column("ServerTimestamp", "ClientTimestamp"),
        "order": table.column("Order"),
        "code": table.column("CodeStateID" if has_states else "Code"),
    }
    answers = long_answers(table, settings, roles, drop)
    answers.parts[0].columns["correct"] = table.header[result]
    cells = pl.col("correct").cast(pl.String)
    falls_short = settings.marking.result(cells, settings.max_score or 1.0) < 1
    answers.put(correct=pl.when(falls_short).then(pl.lit("wrong")).otherwise(cells).cast(pl.Categorical))
    if has_states and table.path and (code := _code_states(table.path.parent, answers.frame["code"])):
        answers.put(pl.col("code").replace_strict(code, default=None))
    elif has_states or "code" not in answers.frame:
        answers.forget("code")
        answers.notes.append("There are no CodeStates beside the main table, so no code was read.")
    return answers


def _code_states(folder: Path, ids: pl.Series) -> dict[str, str]:
    """The code of each state, from a table or from a folder for each."""
    nearby = [*folder.glob("[Cc]ode[Ss]tate*"), *folder.glob("[Cc]ode[Ss]tates/*")]
    by_name = {path.relative_to(folder).as_posix().lower().removesuffix(".gz"): path for path in nearby}
    if path := next((by_name[name] for name in _CODE_TABLES if name in by_name), None):
        states = read_table(path, known=("CodeStateID", "Code"))
        frame = states.select(id=states.required("CodeStateID"), code=states.required("Code"))
        return dict(frame.drop_nulls("id").unique("id", keep="first").select("id", "code").rows())
    wanted = set(ids.drop_nulls())
    return {
        state.name: "\n".join(
            file.read_text(encoding="utf-8", errors="replace")
            for file in sorted(state.rglob("*"))
            if file.is_file() and not file.is_symlink()
        )
        for state in nearby
        if state.name in wanted and state.is_dir()
    }
