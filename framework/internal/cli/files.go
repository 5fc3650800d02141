package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// jobFile is a file that was read and found valid.
type jobFile struct {
	name string
	data []byte
	spec.Result
}

// readJobFiles reads every file, so that one run shows all that is wrong with them.
func readJobFiles(term *terminal, paths []string) ([]jobFile, error) {
	var files []jobFile
	var problems []spec.Problem
	definedIn := map[string]string{}
	for _, path := range paths {
		file, err := readJobFile(path, term.In)
		if invalid := (*spec.Error)(nil); errors.As(err, &invalid) {
			term.warn(file.Warnings) // a misspelt key is often why another is missing
			problems = append(problems, invalid.Problems...)
			continue
		}
		if err != nil {
			if withPath := (*fs.PathError)(nil); errors.As(err, &withPath) {
				err = withPath.Err
			}
			problems = append(problems, spec.Problem{
				File: file.name, Message: err.Error(), Fix: "name a job file, or - for standard input",
			})
			continue
		}
		for _, job := range file.Jobs {
			if other, taken := definedIn[job.ID]; taken {
				problems = append(problems, spec.Problem{
					File: file.name, Field: "id", Message: fmt.Sprintf("%s is also a job in %s", job.ID, other),
					Fix: "give each job its own id",
				})
			}
			definedIn[job.ID] = file.name
		}
		files = append(files, file)
	}
	if len(problems) > 0 {
		return nil, &spec.Error{Problems: problems}
	}
	return files, nil
}

func readJobFile(path string, stdin io.Reader) (jobFile, error) {
	file, source := jobFile{name: "standard input"}, stdin
	if path != "-" {
		file.name = path
		opened, err := os.Open(path)
		if err != nil {
			return file, err
		}
		defer opened.Close()
		source = opened
	}
	var err error
	// One byte past the limit is enough for Parse to refuse the file.
	if file.data, err = io.ReadAll(io.LimitReader(source, spec.MaxFileSize+1)); err != nil {
		return file, err
	}
	file.Result, err = spec.Parse(file.name, file.data)
	return file, err
}
