package scalars

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	// maxDepth bounds recursion, and maxEntries memory.
	maxDepth   = 32
	maxEntries = 50_000
)

// nonFinite lists the numbers that Python's json and print write although JSON has none for them.
var nonFinite = []string{"NaN", "Infinity", "-Infinity", "nan", "-nan", "inf", "-inf"}

// These texts stand for a last value that is neither a number nor a string, so that no earlier number passes for it.
const (
	textNull       = "null"
	textList       = "a list"
	textObject     = "an object"
	textUnreadable = "unreadable"
)

var errNoName = errors.New("a value has no name")

type parser struct {
	decoder   *json.Decoder
	entries   []Entry
	positions map[string]int // in entries, by name
	start     int64          // of the value being read
	pending   []Entry        // of that value
}

func newParser(text []byte) *parser {
	p := &parser{decoder: json.NewDecoder(bytes.NewReader(text))}
	p.decoder.UseNumber()
	return p
}

// Parse returns the last value of each name in a series of JSON objects. An
// object that is cut short, as by a kill, counts for nothing; those before it stand.
func Parse(text []byte) ([]Entry, error) {
	text = quoteNonFinite(text)
	p := newParser(text)
	p.positions = map[string]int{}
	err := p.series(p.keep)
	p.spreadNulls()
	if err == nil {
		return p.entries, nil
	}
	if !errors.Is(err, io.ErrUnexpectedEOF) && bytes.ContainsRune(text[p.start:], ':') { // the rest may hold later values
		for _, e := range p.entries {
			e.Metric.Value = &pb.Metric_Text{Text: textUnreadable}
		}
	}
	return p.entries, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:p.decoder.InputOffset()], []byte("\n")), err)
}

// series lends the values of each object to found.
func (p *parser) series(found func([]Entry)) error {
	for {
		p.start, p.pending = p.decoder.InputOffset(), p.pending[:0]
		token, err := p.decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = p.value(token, "", 0)
		}
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		found(p.pending)
	}
}

func (p *parser) keep(object []Entry) {
	for _, e := range object {
		if i, seen := p.positions[e.Metric.Name]; seen {
			p.entries[i] = e.after(p.entries[i])
		} else if len(p.entries) < maxEntries {
			p.positions[e.Metric.Name] = len(p.entries)
			p.entries = append(p.entries, e)
		}
	}
}

// spreadNulls makes "val.loss" null if a later object has made "val" so.
func (p *parser) spreadNulls() {
	for _, e := range p.entries {
		for end, c := range e.Metric.Name[:min(len(e.Metric.Name), MaxName)] {
			if c != '.' {
				continue
			}
			if i, ok := p.positions[e.Metric.Name[:end]]; ok && p.entries[i].start > e.start && p.entries[i].Metric.GetText() == textNull {
				e.Metric.Value = &pb.Metric_Text{Text: textNull}
			}
		}
	}
}

func (p *parser) add(name string, token json.Token, depth int) {
	p.pending = append(p.pending, newEntry(scalar(name, token), depth, p.start))
}

// replace gives a text to a name, but only if an earlier object gave it a value.
func (p *parser) replace(name, text string, depth int) {
	if _, seen := p.positions[name]; seen && depth > 0 {
		p.add(name, text, depth)
	}
}

// value reads the value that begins with a token.
func (p *parser) value(token json.Token, name string, depth int) error {
	switch {
	case depth > maxDepth:
		return fmt.Errorf("it nests more than %d deep", maxDepth)
	case len(p.pending) > maxEntries:
		return fmt.Errorf("it has more than %d values", maxEntries)
	case token == json.Delim('{'):
		return p.object(name, depth)
	case token == json.Delim('['):
		return p.list(name, depth)
	case depth == 0:
		return errNoName
	}
	p.add(name, token, depth)
	return nil
}

func (p *parser) object(name string, depth int) error {
	p.replace(name, textObject, depth)
	if name != "" {
		name = name[:min(len(name), MaxName)] + "." // a longer one is left out anyway
	}
	for p.decoder.More() {
		key, err := p.decoder.Token()
		if err != nil {
			return err
		}
		token, err := p.decoder.Token()
		if err == nil {
			err = p.value(token, name+fmt.Sprint(key), depth+1)
		}
		if err != nil {
			return err
		}
	}
	_, err := p.decoder.Token()
	return err
}

// list takes a list that has a number, a null or an object as a history, of which the end counts, whatever it is.
// Any other, such as a matrix or a list of names, gives nothing.
func (p *parser) list(name string, depth int) error {
	first, history, earlier := len(p.pending), false, map[string]Entry{}
	for p.decoder.More() {
		token, err := p.decoder.Token()
		if err != nil {
			return err
		}
		if _, nested := token.(json.Delim); depth == 0 && !nested {
			return errNoName
		}
		p.pending = p.pending[:first]
		if err := p.value(token, name, depth+1); err != nil {
			return err
		}
		history = history || token == nil || token == json.Delim('{') || isNumber(token)
		if token == json.Delim('[') {
			p.pending = p.pending[:first]
			if depth > 0 {
				p.add(name, textList, depth+1)
			}
		}
		for i, e := range p.pending[first:] {
			if before, seen := earlier[e.Metric.Name]; seen {
				p.pending[first+i] = e.after(before)
			} else if len(earlier) >= maxEntries {
				continue
			}
			earlier[e.Metric.Name] = p.pending[first+i]
		}
	}
	if !history {
		p.pending = p.pending[:first]
		p.replace(name, textList, depth)
	}
	_, err := p.decoder.Token()
	return err
}

// isNumber accepts a string that spells one, which is what json.dump(default=str) makes of NumPy's.
func isNumber(token json.Token) bool {
	text, _ := token.(string)
	_, number := token.(json.Number)
	if !number {
		_, err := strconv.ParseFloat(text, 64)
		number = err == nil
	}
	return number
}

func scalar(name string, token json.Token) *pb.Metric {
	text := textNull
	if token != nil {
		text = fmt.Sprint(token)
	}
	if _, ok := token.(json.Number); ok {
		number, _ := strconv.ParseFloat(text, 64) // infinite if out of range
		return numeric(name, number)
	}
	return &pb.Metric{Name: name, Value: &pb.Metric_Text{Text: text}}
}

// quoteNonFinite turns those numbers into strings, which makes Python's output JSON.
func quoteNonFinite(text []byte) []byte {
	quoted := make([]byte, 0, len(text))
	inString, escaped := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case escaped:
			escaped = false
		case c == '"':
			inString = !inString
		case inString:
			escaped = c == '\\'
		case c == 'N' || c == 'I' || c == 'n' || c == 'i' || c == '-':
			if w := slices.IndexFunc(nonFinite, func(word string) bool { return bytes.HasPrefix(text[i:], []byte(word)) }); w >= 0 {
				quoted = strconv.AppendQuote(quoted, nonFinite[w])
				i += len(nonFinite[w]) - 1
				continue
			}
		}
		quoted = append(quoted, text[i])
	}
	return quoted
}
