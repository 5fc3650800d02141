package results

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// FileName is that of the catalog in the data folder. Each line is an Entry, and the last for a folder counts.
const FileName = "results.jsonl"

// Open returns the catalog in a file, which the first Save makes.
func Open(path string, limits Limits) (*Catalog, error) {
	c := New(limits)
	c.path = path
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		if e := new(entry); json.Unmarshal(lines.Bytes(), &e.Entry) == nil { // or else a crash has cut it short
			c.entries[e.Dir], e.lastEnd = e, e.EndedAt
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return c, nil
}

// Add takes in a folder that no run on record has.
func (c *Catalog) Add(found Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := &entry{Entry: found}
	c.entries[e.Dir], c.unsaved[e] = e, true
}

// Save stores what has changed. After a failure, the next call tries again.
func (c *Catalog) Save() error {
	c.saving.Lock()
	defer c.saving.Unlock()
	lines := bytes.NewBufferString("\n") // ends a line that was cut short
	_, missing := os.Stat(c.path)
	c.mu.Lock()
	if errors.Is(missing, fs.ErrNotExist) { // it may have been removed with the data folder
		for _, e := range c.entries {
			c.unsaved[e] = true
		}
	}
	changed := c.unsaved
	c.unsaved = map[*entry]bool{}
	for e := range changed {
		_ = json.NewEncoder(lines).Encode(e.Entry) // text and times always encode
	}
	c.mu.Unlock()
	if len(changed) == 0 || c.path == "" {
		return nil
	}

	file, err := os.OpenFile(c.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.Write(lines.Bytes())
		err = cmp.Or(err, file.Sync(), file.Close())
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		for e := range changed {
			c.unsaved[e] = true
		}
	}
	return err
}
