package metrics

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	// maxDepth bounds recursion, and maxEntries memory.
	maxDepth   = 32
	maxEntries = 50_000
)

// nonFinite lists the numbers that Python writes although JSON has none for them.
var nonFinite = []string{"NaN", "Infinity", "-Infinity"}

type entry struct {
	metric *pb.Metric
	depth  int
}

type parser struct {
	decoder *json.Decoder
	pending []entry // of the value being read
}

// parse returns the last value of each name in a series of JSON objects. An
// object that is cut short, as by a kill, counts for nothing; those before it stand.
func parse(text []byte) ([]entry, error) {
	text = quoteNonFinite(text)
	p := parser{decoder: json.NewDecoder(bytes.NewReader(text))}
	p.decoder.UseNumber()
	var entries []entry
	positions := map[string]int{}
	for {
		p.pending = p.pending[:0]
		token, err := p.decoder.Token()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err == nil {
			err = p.value(token, "", 0)
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return entries, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:p.decoder.InputOffset()], []byte("\n")), err)
		}
		for _, e := range p.pending {
			if i, seen := positions[e.metric.Name]; seen {
				entries[i] = e
			} else if len(entries) < maxEntries {
				positions[e.metric.Name] = len(entries)
				entries = append(entries, e)
			}
		}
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
		return errors.New("a value has no name")
	case token != nil:
		p.pending = append(p.pending, entry{scalar(name, token), depth})
	}
	return nil
}

func (p *parser) object(name string, depth int) error {
	if name != "" {
		name = name[:min(len(name), maxName)] + "." // a longer one is left out anyway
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

// list takes a list of numbers or objects as a history, of which the end counts. Any other gives nothing.
func (p *parser) list(name string, depth int) error {
	start := len(p.pending)
	for p.decoder.More() {
		token, err := p.decoder.Token()
		if err != nil {
			return err
		}
		if token == nil {
			continue
		}
		p.pending = p.pending[:start]
		if err := p.value(token, name, depth+1); err != nil {
			return err
		}
		if token != json.Delim('{') && !isNumber(token) {
			p.pending = p.pending[:start]
		} else if depth == 0 && isNumber(token) {
			return errors.New("a value has no name")
		}
	}
	_, err := p.decoder.Token()
	return err
}

func isNumber(token json.Token) bool {
	_, number := token.(json.Number)
	text, _ := token.(string)
	return number || slices.Contains(nonFinite, text)
}

func scalar(name string, token json.Token) *pb.Metric {
	text := fmt.Sprint(token)
	if _, ok := token.(json.Number); ok {
		number, _ := strconv.ParseFloat(text, 64) // infinite if out of range
		switch {
		case math.IsInf(number, 1):
			text = "Infinity"
		case math.IsInf(number, -1):
			text = "-Infinity"
		default:
			return &pb.Metric{Name: name, Value: &pb.Metric_Number{Number: number}}
		}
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
		case c == 'N' || c == 'I' || c == '-':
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
