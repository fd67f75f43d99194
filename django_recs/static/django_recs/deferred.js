// Fills each deferred list. It runs once for every placeholder, so each is claimed first.
for (const placeholder of document.querySelectorAll("[data-recs-url]")) {
  // A parsed response needs no innerHTML, which a Trusted Types policy would refuse.
  const request = new XMLHttpRequest();
  request.open("GET", placeholder.dataset.recsUrl);
  delete placeholder.dataset.recsUrl;
  request.responseType = "document";
  request.onload = () => {
    // A redirect leads to a sign-in page, not to the list.
    const isList = request.status === 200 && request.getResponseHeader("X-Recs-List");
    if (isList && request.response) {
      placeholder.replaceChildren(...request.response.body.childNodes);
    }
  };
  request.send();
}
