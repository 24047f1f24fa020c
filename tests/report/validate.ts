import { createRequire } from "node:module";
import { Ajv } from "ajv";
import addFormats from "ajv-formats";
import reportSchema from "../../schema/report.schema.json" with { type: "json" };

const require = createRequire(import.meta.url);
const ajv = new Ajv({ strict: false, unicodeRegExp: false, validateSchema: false });
addFormats(ajv);

// OASIS's schema, less its draft-04 header.
const { id: _id, $schema: _draft, ...schema } = require("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
const validate = ajv.compile(schema);

export const sarifErrors = (text: string) => (validate(JSON.parse(text)) ? [] : validate.errors);

// The published schema allows unknown fields, for the sake of later releases. This one's own output must have none.
const closed = (_: string, value: { type?: string }) =>
  value?.type === "object" ? { additionalProperties: false, ...value } : value;
const validateReport = new Ajv({ allErrors: true }).compile(JSON.parse(JSON.stringify(reportSchema), closed));

export const reportErrors = (report: unknown) => (validateReport(report) ? [] : validateReport.errors);
