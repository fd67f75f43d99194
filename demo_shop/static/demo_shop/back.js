// Some browsers keep a page for their Back button even when told not to store it. By then another
// customer may be signed in, so such a page is hidden when it is left, and loaded again.
addEventListener("pagehide", (event) => (document.body.hidden = event.persisted));
addEventListener("pageshow", (event) => event.persisted && location.reload());
