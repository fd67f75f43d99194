// Fills each deferred list. It runs once for every placeholder, so each is claimed first.
for (const placeholder of document.querySelectorAll("[data-recs-url]")) {
  const url = placeholder.dataset.recsUrl;
  delete placeholder.dataset.recsUrl;

  // A parsed response needs no innerHTML, which a Trusted Types policy would refuse.
  const request = new XMLHttpRequest();
  request.responseType = "document";
  request.onload = () => {
    // A redirect leads to a sign-in page, not to the list.
    const isList = request.status === 200 && request.getResponseHeader("X-Recs-List");
    if (isList && request.response) {
      placeholder.replaceChildren(...request.response.body.childNodes);
    }
  };
  const load = () => {
    request.open("GET", url);
    request.send();
  };
  load();

  // The browser keeps the page for its Back button, and another customer may press that.
  addEventListener("pagehide", () => {
    request.abort();
    placeholder.replaceChildren();
  });
  addEventListener("pageshow", (event) => event.persisted && load());
}
