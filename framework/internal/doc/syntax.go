package doc

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
)

type syntaxError struct {
	offset       int
	message, fix string
}

const codeFence, codeFenceFix = "a Markdown code fence (```) was copied with the text", "remove the lines that start with ```"

var (
	bareWord    = regexp.MustCompile(`^[\pL\pN_.+/-]+`)
	placeholder = regexp.MustCompile(`^(\{[{%]|\$[{(\w]|<[\w%]|%[\w(\s])`)
	validEscape = regexp.MustCompile(`^\\(["\\/bfnrt]|u[0-9a-fA-F]{4})`)
)

// explain turns an error from hujson into the mistake that a person made. The
// library gives the place and what it was reading only as text.
func explain(text string, lines lineIndex, err error) *syntaxError {
	var line, column int
	if _, scanErr := fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column); scanErr != nil {
		return &syntaxError{0, "this is not JSON: " + diag.Quote(err.Error()), "check the file's brackets, commas and quotes"}
	}
	offset := lines.starts[line-1] + column - 1
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return explainEnd(text)
	}
	literal := strings.HasPrefix(errors.Unwrap(err).Error(), "invalid literal")
	if literal && text[offset] == '"' {
		return explainString(text, offset)
	}
	reading := func(what string) bool { return !literal && strings.Contains(err.Error(), what) }

	rest := text[offset:]
	first, _ := utf8.DecodeRuneInString(rest)
	restOfLine, _, _ := strings.Cut(rest, "\n")
	near, word := diag.Quote(strings.TrimSpace(restOfLine)), bareWord.FindString(rest)
	found := func(message, fix string) *syntaxError { return &syntaxError{offset, message, fix} }
	switch {
	case strings.ContainsRune("“”„‘’«»", first):
		return found(fmt.Sprintf("%c is a typographic quote, as word processors write them", first), `use straight double quotes (") throughout`)
	case strings.HasPrefix(rest, "```"):
		return found(codeFence, codeFenceFix)
	case first == '\'', first == '`':
		return found("JSON has no single quotes", `use double quotes (") around keys and text`)
	case placeholder.MatchString(rest), strings.HasSuffix(strings.TrimRight(text[:offset], " "), "{{"):
		return found("a template's placeholder is left on this line", "fill in the template first")
	case !unicode.IsPrint(first):
		return found(fmt.Sprintf("there is an invisible character here (%U)", first), "delete it")
	case reading("after top-level value"):
		return found("the file goes on after its JSON has ended, at "+near, "check the brackets, and put several apps in one list: [{…}, {…}]")
	case reading("after object name"):
		return found("a colon is missing before "+near, `write each field as "key": value`)
	case reading("after object value"), reading("after array value"):
		return explainSeparator(text, offset, near)
	case first == ',', first == '}', first == ']':
		return found("a value is missing before "+near, "add the value, or remove the extra comma or bracket")
	case word == "True", word == "False", word == "None":
		return found(word+" is Python, not JSON", "write true, false or null")
	case reading("at start of object name"):
		return found("a key in double quotes should come here, not "+near, `write each field as "key": value, and a list in [ ]`)
	case word != "" && strings.TrimSpace(text[:offset]) != "":
		return found(diag.Quote(word)+" is not a JSON value", "put keys and text in double quotes, and write numbers like 2 or 0.5")
	}
	return found("this is not JSON: "+near, "the file must be an object in { }, with keys and text in double quotes")
}

// explainSeparator explains what follows a value in place of a comma or the closing bracket.
func explainSeparator(text string, offset int, near string) *syntaxError {
	end := len(strings.TrimRight(text[:offset], " \t\n"))
	switch c := text[offset]; {
	case c == '}', c == ']':
		return &syntaxError{offset, fmt.Sprintf("this %c does not match the bracket that is open", c), "close each { with } and each [ with ]"}
	case c == ':':
		return &syntaxError{offset, "a colon is out of place at " + near, "check for a missing {, ] or comma before it"}
	case end == offset && text[end-1] == '"':
		return &syntaxError{offset, "the quoted text ends just before " + near, `write a quote inside text as \", or add a missing comma or quote`}
	}
	return &syntaxError{end, "a comma is missing before " + near, "put a comma after the value that comes before it"}
}

// explainEnd explains a file that stops early, by what is still open.
func explainEnd(text string) *syntaxError {
	if strings.TrimSpace(text) == "" {
		return &syntaxError{0, "the file is empty", `a job needs at least {"id": "train", "cmd": "python train.py"}`}
	}
	var open []int
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			length := quotedLength(text[i:])
			if i+length == len(text) && (length == 1 || text[len(text)-1] != '"') {
				return explainString(text, i)
			}
			i += length - 1
		case '{', '[':
			open = append(open, i)
		case '}', ']':
			open = open[:max(len(open)-1, 0)]
		}
	}
	if len(open) == 0 {
		return explainString(text, max(strings.IndexByte(text, '"'), 0))
	}
	last := open[len(open)-1]
	return &syntaxError{last, fmt.Sprintf("the file ends before this %c is closed", text[last]), "add the closing bracket, or check that the file was copied whole"}
}

// explainString finds the fault in the quoted string at start.
func explainString(text string, start int) *syntaxError {
	for i := start + 1; i < len(text) && text[i] != '\n'; i++ {
		switch c := text[i]; {
		case c == '\\' && validEscape.MatchString(text[i:]):
			i++
		case c == '\\':
			return &syntaxError{i, "a backslash in quoted text starts an escape, and this is not one", `write a backslash as \\, and keep the text on one line`}
		case c < ' ':
			return &syntaxError{i, fmt.Sprintf("quoted text contains a tab or control character (%U)", c), `remove it, or write a tab as \t`}
		}
	}
	return &syntaxError{start, "quoted text is not closed on its line", `end it with a straight double quote ("), and write a line break as \n`}
}
