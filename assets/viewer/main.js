// The viewer's entry: it opens the token in the address, and shows the one thing that the token reaches.

import { showEnding } from "./page.js";
import { PaneView } from "./pane.js";
import { Session } from "./session.js";
import { Refusal } from "./stream.js";

/** @param {import("./session.js").Admission} admission */
async function viewOf(admission) {
  if (admission.on.startsWith("pane:")) return new PaneView(session);
  const { FolderView } = await import("./folder.js");
  return new FolderView(session);
}

// Another link, pasted into this tab, changes only the fragment.
addEventListener("hashchange", () => location.reload());

const session = new Session();
if (session.token) {
  session.run(viewOf);
} else {
  showEnding(new Refusal("no_token", "the address has no token after #token=; open the whole link, as it was sent to you"));
}
