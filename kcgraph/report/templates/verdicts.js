// A reader's verdicts on edges, as rows of prerequisite id, dependent id and verdict. The browser keeps them.
class Verdicts {
  static STORE = `kcgraph verdicts ${location.pathname}`;

  // The rows that the run itself was given count too, so that one file is all that the next run needs.
  constructor(settled, ids) {
    this.rows = new Map(settled.map((row) => [Verdicts.key(...row), row]));
    this.given = new Map();
    try {
      const stored = JSON.parse(localStorage.getItem(Verdicts.STORE)) ?? [];
      for (const row of stored) if (ids.has(row[0]) && ids.has(row[1])) this.note(...row);
    } catch {
      // Storage may be switched off. Verdicts then last until the page is closed.
    }
  }

  static key(first, second) {
    return JSON.stringify([first, second]);
  }

  get(first, second) {
    return this.rows.get(Verdicts.key(first, second))?.[2];
  }

  // A verdict replaces any earlier one on the two skills, whichever way round. An empty one withdraws it.
  note(first, second, verdict) {
    for (const rows of [this.rows, this.given]) rows.delete(Verdicts.key(second, first));
    this.given.set(Verdicts.key(first, second), [first, second, verdict]);
    if (verdict) this.rows.set(Verdicts.key(first, second), [first, second, verdict]);
    else this.rows.delete(Verdicts.key(first, second));
  }

  set(first, second, verdict) {
    this.note(first, second, verdict);
    try {
      localStorage.setItem(Verdicts.STORE, JSON.stringify([...this.given.values()]));
    } catch {
      // As above.
    }
  }

  // An apostrophe keeps a spreadsheet from running a cell, as in every CSV file that kcgraph writes.
  download() {
    const cell = (text) => {
      const guarded = text.replace(/^'*[=+\-@\t\r]/, "'$&");
      return /[",;\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
    };
    const lines = [["prerequisite", "dependent", "verdict"], ...this.rows.values()].map((row) => `${row.map(cell).join(",")}\n`);
    const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "verdicts.csv" }).click();
  }
}
