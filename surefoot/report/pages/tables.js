// Tables fit their cards and save as CSV, and some sort.

const MISSING = /^–?$/;
const LONG_TEXT = 24; // characters, beyond which a cell may break inside a word

function fitTable(table) {
  const room = table.parentElement.clientWidth - 2 * parseFloat(getComputedStyle(table.parentElement).paddingLeft);
  table.classList.remove("tight", "stacked");
  for (const remedy of ["tight", "stacked"]) {
    if (table.offsetWidth > room + 1) table.classList.add(remedy);
  }
}

function makeSortable(table) {
  const [heads, rows] = [[...table.tHead.rows[0].cells], [...(table.tBodies[0]?.rows ?? [])]];
  heads.forEach((head, column) => {
    const cells = rows.map((row) => row.cells[column]);
    const text = (row) => row.cells[column].textContent;
    const [missing, known] = [true, false].map((kind) => rows.filter((row) => MISSING.test(text(row)) === kind));
    const numeric = known.length && known.every((row) => Number.isFinite(Number(text(row))));
    if (numeric) [head, ...cells].forEach((cell) => cell.classList.add("number"));
    cells.forEach((cell) => cell.classList.toggle("long", cell.textContent.length > LONG_TEXT));
    const order = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    head.addEventListener("click", () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      table.tBodies[0].append(...known.toSorted((a, b) => sign * order(text(a), text(b))), ...missing);
    });
  });
}

// For a table with no file beside the page. A spreadsheet would run text that begins like a formula.
function offerCsv(link) {
  const field = ({ textContent: text }) => {
    const inert = /^[=+\-@\t\r]/.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text;
    return `"${inert.replace(MISSING, "").replaceAll('"', '""')}"`;
  };
  const lines = [...link.parentElement.querySelector("table").rows].map((row) => [...row.cells].map(field).join(","));
  link.href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n")], { type: "text/csv" }));
  link.download = fileName(link.parentElement.querySelector("h3")?.textContent ?? "table", "csv");
}

document.querySelectorAll("[data-csv]").forEach(offerCsv);
document.querySelectorAll("table.sortable").forEach(makeSortable);
refits.push(() => document.querySelectorAll("table").forEach(fitTable));
refits.at(-1)();
