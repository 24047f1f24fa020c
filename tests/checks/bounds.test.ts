import { describeBounds } from "./bounds.ts";

describeBounds("gfx942");
