package spec

import (
	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/aws"
)

// Known reads a file, and tells hear of each key that the reader knows in the objects that the file has.
func Known(file string, hear func(path, key string)) {
	s, report := Submission{Data: []byte(file)}, diag.NewReport("")
	report.OnKnown = hear
	s.read(report, false)
}

// KnownToAWS is Known for the translation of a definition alone.
func KnownToAWS(file string, hear func(path, key string)) {
	report := diag.NewReport("")
	report.OnKnown = hear
	tree, _ := doc.ParseJSON(file, report)
	aws.Translate(doc.Root(tree, report), "")
}
