// Brings the page to life. The answer, the tables and the provenance read well without it.

import { bindDialog } from "dialog";
import { bindFigures } from "figures";
import { bindFocus } from "focus";
import { bindGallery } from "gallery";
import { bindTables } from "tables";
import { bindTheme } from "theme";
import { bindTips } from "tips";
import { bindView, showSection } from "view";

document.body.classList.add("live");
bindView();
bindTheme();
bindTips();
bindFocus();
bindTables();
bindFigures();
bindGallery();
bindDialog();
showSection();
