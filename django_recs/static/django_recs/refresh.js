// While work is under way, fetches this page again and swaps in the parts that report on it.
const SECONDS = 3;

const refresh = async () => {
  if (!document.querySelector("[data-refresh=soon]")) return;
  try {
    if (document.hidden) return;
    const response = await fetch(location.href);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of document.querySelectorAll("[data-refresh]")) {
      const fresh = page.getElementById(part.id);
      if (!fresh) continue;
      // What the reader has unfolded stays so.
      const wasOpen = [...part.querySelectorAll("details")].map((details) => details.open);
      fresh.querySelectorAll("details").forEach((details, at) => (details.open = wasOpen[at]));
      if (!fresh.isEqualNode(part)) part.replaceWith(fresh);
    }
  } catch {
    // The server may be restarting; the next try will tell.
  } finally {
    setTimeout(refresh, SECONDS * 1000);
  }
};
setTimeout(refresh, SECONDS * 1000);
