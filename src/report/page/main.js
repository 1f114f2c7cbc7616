// Puts the page together.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const announceTheme = () => document.dispatchEvent(new Event("themechange"));
prefersDark.onchange = announceTheme;
byId("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : prefersDark.matches;
  dataset.theme = isDark ? "light" : "dark";
  announceTheme();
};

showHeader();
showFindings(showSites());
showRegions();
showMemory();
showNotes();
showTimeline();
showFlameGraph();
