// A table that sorts by any column, and whose rows open.

const FIRST_ROWS = 12;
const MORE_ROWS = 100;

/**
 * A column has a `title`, a `key(row)` to sort by and a `cell(row)` to show. A `text` column sorts
 * from A to Z first, any other from the largest. A row without a key stays last either way.
 * Rows that are open or `isPinned` stay in sight wherever they sort.
 */
function createTable(container, { columns, details, sortedBy, noun, isPinned = () => false }) {
  let rows = [];
  let emptyText = "";
  let shown = FIRST_ROWS;
  let sort = sortedBy && { column: sortedBy, descending: true };
  const open = new Set();
  const openers = new Map();

  const body = el("tbody");
  const headers = columns.map((column) => el(column.text ? "th.text" : "th", { scope: "col" },
    el("button", {
      title: column.help,
      onclick() {
        sort = { column, descending: sort?.column === column ? !sort.descending : !column.text };
        draw();
      },
    }, column.title)));
  const table = el("div.scroll", null, el("table", null, el("thead", null, el("tr", null, headers)), body));
  const empty = el("p.empty");
  const more = el("button.link.more", {
    onclick() {
      const firstNew = sorted()[shown];
      shown += MORE_ROWS;
      draw();
      openers.get(firstNew).focus({ preventScroll: true });
    },
  });
  fill(container, table, empty, more);

  function sorted() {
    if (!sort) return rows;
    const sign = sort.descending ? -1 : 1;
    return rows
      .map((row) => [sort.column.key(row), row])
      .sort(([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : sign * ((a > b) - (a < b))))
      .map(([, row]) => row);
  }

  function rowElements(row) {
    const [first, ...others] = columns;
    const opener = el("button.opener", { style: first.indent && !sort && `padding-left: ${first.indent(row)}px` },
      el("div", null, first.cell(row, Boolean(sort))));
    const line = el("tr.row", null,
      el("td.text", null, opener),
      others.map((column) => el(column.text ? "td.text" : "td", null, column.cell(row))));
    const panel = el("tr.details");
    function update() {
      const isOpen = open.has(row);
      opener.setAttribute("aria-expanded", isOpen);
      line.classList.toggle("open", isOpen);
      panel.hidden = !isOpen;
      fill(panel, isOpen && el("td", { colspan: columns.length }, el("div.panel", null, details(row))));
    }
    line.onclick = () => {
      if (!open.delete(row)) open.add(row);
      update();
    };
    update();
    openers.set(row, opener);
    return [line, panel];
  }

  function draw() {
    columns.forEach((column, index) => {
      if (column === sort?.column) headers[index].setAttribute("aria-sort", sort.descending ? "descending" : "ascending");
      else headers[index].removeAttribute("aria-sort");
    });
    const visible = sorted().filter((row, index) => index < shown || open.has(row) || isPinned(row));
    openers.clear();
    fill(body, visible.map(rowElements));
    table.hidden = rows.length === 0;
    empty.hidden = rows.length > 0;
    fill(empty, emptyText);
    more.hidden = visible.length === rows.length;
    more.textContent = `Show more (${count(visible.length)} of ${counted(rows.length, noun)})`;
  }

  return {
    setRows(newRows, textIfEmpty) {
      [rows, emptyText, shown] = [newRows, textIfEmpty, FIRST_ROWS];
      draw();
    },
    reveal(row) {
      open.add(row);
      draw();
      openers.get(row).scrollIntoView({ block: "center" });
      openers.get(row).focus({ preventScroll: true });
    },
  };
}

/** A figure over a bar that shows its share of `most`, if that is given. */
function withMeter(text, value, most) {
  return [value === 0 ? el("span.nothing", null, text) : text, el("div.meter", { style: `width: ${most ? Math.min(64, (64 * value) / most) : 0}px` })];
}
