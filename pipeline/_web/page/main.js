// Starts the page. Each module draws its part from the store, and turns its events into updates.

import { readAddress } from "./address.js";
import "./search.js";
import "./results.js";
import "./player.js";
import "./timeline.js";
import "./verdicts.js";
import "./coding.js";
import "./transcript.js";
import "./label-form.js";
import "./labels.js";
import "./collection.js";
import "./library.js";
import "./uploads.js";
import "./filters.js";
import "./jobs.js";
import "./runs.js";
import "./notices.js";
import "./keys.js";
import { readKept } from "./kept.js";
import { keepPolling } from "./sync.js";

readAddress();
readKept();
keepPolling();
