// Dead letters by cause, and a page of one cause's letters. They are read only when a person asks.
import { newest } from "./api.js";
import { discard, replay } from "./changes.js";
import { $, causeName, el, fill, number, plural, prose, time } from "./dom.js";
import { editFix } from "./fix.js";
import { openLetter } from "./letter.js";

const idShape = /^[^:]+:\d+:\d+:[0-9a-f]+$/;
const askCauses = newest("causes", $("desk"));
const askPage = newest("letters", $("listing"));
let scope, causes = [], current, selection, skip = 0, pageSize = 0;

const gist = ({ message }) => message.replace(/^byte \d+: /, "");
// Remedies are worded for the command line.
const inPageTerms = (remedy) => remedy.replace("with --dry-run", "below").replace("a --fix", "a fix").replace("--fix", "the fix");

export function introduce({ warehouse }) {
  if (warehouse) fill($("letters-note"), "Reading the dead letter table wakes a Snowflake warehouse, so it waits for you. Choose Read letters, or press r.");
  else readCauses();
}

export function readCauses() {
  const text = $("search").value.trim();
  const wanted = { state: $("state").value, key: idShape.test(text) ? "" : text };
  if ($("desk").hidden) fill($("letters-note"), "Reading…");
  askCauses(wanted, (list) => showCauses(wanted, list), (error) => {
    $("desk").hidden = true;
    fill($("stale"));
    fill($("total"));
    fill($("letters-note"), el("span", { class: "bad" }, prose(error.message)));
  });
}

function showCauses(wanted, list) {
  [scope, causes] = [wanted, list.causes];
  const state = scope.state === "all" ? "" : `${scope.state} `;
  fill($("read"), "Refresh");
  fill($("total"), `${plural(list.total, `${state}letter`)}, as of ${time(Date.now()).slice(11)}`);
  fill($("letters-note"), list.warning
    ? el("span", { class: "bad" }, "This may be incomplete: ", prose(list.warning))
    : causes.length === 0 && `No ${state}dead letters${scope.key ? " have that key" : ""}.`);
  fill($("stale"), list.stale && el("span", { class: list.stale_keys === 0 ? "muted" : "bad" }, prose(list.stale)));
  fill($("causes"),
    causes.map((cause) => el("button", { class: "cause", click: () => choose(cause) },
      el("b", {}, causeName(cause)), el("span", { class: "pill", "data-tone": "warn" }, number(cause.count)), el("span", { class: "muted" }, gist(cause)))),
    list.more > 0 && el("p", { class: "empty" }, prose(`\`spillway dlq summary\` has ${plural(list.more, "more cause")}.`)));
  $("desk").hidden = causes.length === 0;
  if (causes.length > 0) choose(causeOf(current) ?? causes[0]);
}

const causeOf = (other) => causes.find((cause) => cause.code === other?.code && cause.column === other.column);

function choose(cause) {
  const expiry = cause.expires_at ? `. Retention deletes the oldest at ${time(cause.expires_at)}` : "";
  const seen = time(cause.first_seen) === time(cause.last_seen) ? `at ${time(cause.last_seen)}` : `from ${time(cause.first_seen)} to ${time(cause.last_seen)}`;
  work(cause, { ...scope, code: cause.code, column: cause.column }, causeName(cause), `${plural(cause.count, "letter")} ${seen}${expiry}`, cause.fix);
}

function chooseLetter(letter) {
  const cause = causeOf(letter), fix = cause && cause === current && selection.state === "open" ? $("fix").value : cause?.fix;
  work(cause, { id: letter.id, state: "open" }, letter.id, `This letter alone: ${causeName(letter)}`, fix);
  $("fix").focus();
}

function work(cause, next, subject, seen, fix = "") {
  [current, selection] = [cause, next];
  const open = selection.state === "open";
  $("desk").hidden = false;
  causes.forEach((other, i) => ($("causes").children[i].ariaCurrent = String(other === cause)));
  fill($("subject"), subject);
  fill($("seen"), seen);
  fill($("remedy"), open && prose(inPageTerms(cause?.remedy ?? "")));
  const changes = [...cause?.commands ?? [], cause?.sql].filter(Boolean).join("\n");
  fill($("sql"), changes).hidden = !open || !changes;
  $("editor").hidden = $("replay").hidden = $("discard").hidden = !open;
  if (open) editFix(selection, fix);
  fill($("letters"));
  readPage(0);
}

export function moveCause(by) {
  const button = $("causes").querySelectorAll("button")[causes.indexOf(current) + by];
  button?.focus();
  button?.click();
}

function readPage(from) {
  askPage({ ...selection, skip: from }, (page) => {
    [skip, pageSize] = [from, page.page_size];
    fill($("letters"), page.letters.map((letter) => el("tr", {},
      el("td", {}, el("button", { class: "link", click: () => openLetter(letter.id, chooseLetter) }, letter.id)),
      el("td", {}, time(letter.failed_at)),
      el("td", {}, gist(letter)),
      el("td", { class: "muted" }, letter.state, letter.place === "parking_lot" && ", parked"))));
    fill($("range"), page.letters.length ? `${number(skip + 1)} to ${number(skip + page.letters.length)}` : "No letters",
      page.warning && "; the rest cannot be read now");
    $("previous").disabled = skip === 0;
    $("next").disabled = !page.more;
  }, (error) => fill($("range"), el("span", { class: "bad" }, error.message)));
}

$("find").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = $("search").value.trim();
  if (!idShape.test(text)) return readCauses();
  $("search").value = "";
  openLetter(text, chooseLetter);
});
$("state").addEventListener("change", readCauses);
$("previous").addEventListener("click", () => readPage(Math.max(skip - pageSize, 0)));
$("next").addEventListener("click", () => readPage(skip + pageSize));
$("replay").addEventListener("click", () => replay(selection, $("fix").value, readCauses));
$("discard").addEventListener("click", () => discard(selection, readCauses));
