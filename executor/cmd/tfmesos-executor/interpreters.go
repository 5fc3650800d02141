package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/tfmesos/tfmesos/executor/internal/interpreter"
	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// findInterpreters prints each interpreter that a command would start, as JSON after a marker. The device check reads that.
func findInterpreters(marker string, command []string) int {
	dir, err := os.Getwd()
	if err != nil {
		return 1
	}
	interpreter.Find(context.Background(), command, run.ParseEnv(os.Environ()), dir, func(python interpreter.Python) {
		record, _ := json.Marshal(python) // it holds only strings
		fmt.Printf("%s%s\n", marker, record)
	})
	return 0
}
