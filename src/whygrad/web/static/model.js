// This is the page "Your model". It follows one row of a table through the model that is served, which may be
// of the user's own class.
//
// The row's *trace* is the record of every value and gradient of its forward and backward pass. The explorer
// fetches and draws that, and `openCell` shows the arithmetic behind one of its numbers. `state` is the query
// of the page's address, and `commitDrafts` puts what has been typed into it.
import { card, dimmedIf, exampleForm } from "./dom.js";
import { tContext } from "./i18n.js";
import { formatCount } from "./numbers.js";
import { rowField, rowResult } from "./row.js";
import { StageExplorer } from "./stages.js";
import { commitDrafts, state } from "./state.js";
import { openCell } from "./working.js";

const explorer = new StageExplorer("table");

function describeModel({ name, rows }) {
  const size = tContext("size of a table", "{count} rows", { count: formatCount(rows) });
  return `${name} · ${size}`;
}

export function modelView() {
  const trace = explorer.ask({ row: state.row || 1 });
  const result = trace && dimmedIf(!explorer.trace.isFresh, rowResult(trace, openCell));
  return [
    card("example", null, exampleForm(commitDrafts, rowField()), result),
    trace && explorer.draw({ description: describeModel(trace) }),
  ];
}
