package spec

import _ "embed" // for Schema

// Schema is a JSON Schema of a job file in its plain spelling. Tests check it against the
// reader, and write the tables of docs/job-file.md from it.
//
//go:embed job.schema.json
var Schema string
