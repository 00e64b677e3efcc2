// Each view listens to the shared state, so importing it is all it takes.

import "header";
import "flagged";
import "filterbar";
import "table";
import "scatter";
import "histograms";
import "episode";
import "pairs";
import "keys";

import { byId, fill, toast } from "dom";
import { pending } from "draft";
import { counted } from "format";
import { load } from "loading";
import { followAddress } from "navigation";
import { plotly } from "plotting";

// While the server is still reading, there is time to load the plotting library.
const early = setTimeout(plotly, 200);

try {
  await load();
  followAddress();
  if (pending().length) toast(`Restored ${counted(pending().length, "change")} that you had not saved.`);
} catch (error) {
  fill(byId("notice"), error.message).hidden = false;
  throw error;
} finally {
  clearTimeout(early);
  byId("waiting").remove();
}
