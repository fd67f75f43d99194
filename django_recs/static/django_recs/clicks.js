// Reports clicks on recommended items. It is included once for every list, and listens once.
if (!window.recsClicks) {
  window.recsClicks = true;

  // A list runs from a <!--recs--> comment, or from the start of its parent, to its marker.
  const holds = (marker, link) => {
    for (let node = marker.previousSibling; node; node = node.previousSibling) {
      if (node.contains(link)) return true;
      if (node.nodeType === Node.COMMENT_NODE && node.data === "recs") break;
    }
    return false;
  };

  // The shop's card may add a query or a fragment of its own to the item's address.
  const leadsTo = (link, address) => {
    const url = new URL(address, document.baseURI);
    return (
      url.pathname === link.pathname &&
      (!url.hash || url.hash === link.hash) &&
      [...url.searchParams].every(([name, value]) => new URL(link.href).searchParams.get(name) === value)
    );
  };

  const report = (event) => {
    const link = event.target.closest?.("a[href]");
    if (!link || event.button > 1) return;
    for (const marker of document.querySelectorAll("[data-recs-clicks]")) {
      if (!holds(marker, link)) continue;
      for (const [address, id] of Object.entries(JSON.parse(marker.dataset.links))) {
        if (leadsTo(link, address)) {
          const body = new URLSearchParams({ list: marker.dataset.list, id });
          navigator.sendBeacon(marker.dataset.recsClicks, body);
          return;
        }
      }
    }
  };
  document.addEventListener("click", report, true);
  document.addEventListener("auxclick", report, true);
}
