// The overview is plain HTML; this adds the case filter.
"use strict";

// asv's feed and older bookmarks address asv's own pages through index.html.
if (/^#(\/|[^=]*[.?])/.test(location.hash)) location.replace(`asv.html${location.hash}`);

function filterCases() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const row of document.querySelectorAll("tr[data-case]")) {
    row.hidden = !words.every((word) => row.dataset.case.toLowerCase().includes(word));
  }
  for (const group of document.querySelectorAll(".family, .family tbody")) {
    group.hidden = !group.querySelector("tr[data-case]:not([hidden])");
  }
  byId("no-match").hidden = Boolean(document.querySelector(".family:not([hidden])"));
}

if (byId("filter")) {
  byId("filter").value = currentView().get("filter") ?? "";
  byId("filter").oninput = ({ target }) => {
    history.replaceState(null, "", `#${target.value ? new URLSearchParams({ filter: target.value }) : ""}`);
    filterCases();
  };
  filterCases();
}
