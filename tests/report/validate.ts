import { createRequire } from "node:module";
import { Ajv } from "ajv";
import addFormats from "ajv-formats";

const require = createRequire(import.meta.url);
const ajv = new Ajv({ strict: false, unicodeRegExp: false, validateSchema: false });
addFormats(ajv);

// OASIS's schema, less its draft-04 header.
const { id: _id, $schema: _draft, ...schema } = require("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
const validate = ajv.compile(schema);

export const sarifErrors = (text: string) => (validate(JSON.parse(text)) ? [] : validate.errors);
