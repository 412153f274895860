// Shows the page that the address names. A page has `enter(wishes)`, and `leave()` if it keeps something going.

import { oneAtATime, reporting } from "./api.js";
import { $, all } from "./dom.js";
import * as pilots from "./pilots.js";
import * as race from "./race.js";
import * as recordings from "./recordings.js";
import { readWorkspace, showCommand } from "./shell.js";
import * as tracks from "./tracks.js";
import * as train from "./train.js";

const PAGES = new Map(Object.entries({ tracks, train, race, recordings, pilots }));
let current = null;

const follow = oneAtATime(async () => {
  const [asked, wishes] = location.hash.slice(1).split("?");
  const name = PAGES.has(asked) ? asked : "tracks";
  const page = $(`${name}-page`);
  history.replaceState(null, "", `#${name}`);
  current?.leave?.();
  current = PAGES.get(name);
  for (const other of all("main")) other.hidden = other !== page;
  for (const link of all("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  scrollTo(0, 0);
  showCommand(page);
  await reporting(page, async () => {
    await readWorkspace();
    await current.enter(new URLSearchParams(wishes));
  });
});

addEventListener("hashchange", follow);
follow();
