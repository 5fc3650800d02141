// Package docs_test keeps the manual true to itself and to the source.
package docs_test

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const readme = "../README.md"

var (
	fencedBlock = regexp.MustCompile("(?ms)^```.*?^```$")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	message     = regexp.MustCompile("(?m)^\\| `([^`]+)` \\|")
	testName    = regexp.MustCompile("`((?:Test|Benchmark)[A-Z]\\w*)`")
	testFunc    = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark)\w+)\(`)
)

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	for _, page := range append(pages(t), readme) {
		for _, found := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if assert.FileExists(t, target, "a link in %s", page) && found[2] != "" {
				assert.Contains(t, anchors(t, target), found[2], "a link in %s to %s", page, target)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	text := read(t, readme)
	for _, page := range pages(t) {
		assert.True(t, strings.Contains(text, "](docs/"+page+") |"), "the README's table lacks %s", page)
	}
}

func TestEveryQuotedMessageIsInTheSource(t *testing.T) {
	var literals []string
	for _, file := range goFiles(t) {
		if !strings.HasSuffix(file, "_test.go") {
			literals = append(literals, stringsIn(t, file)...)
		}
	}
	messages := message.FindAllStringSubmatch(prose(t, "troubleshooting.md"), -1)
	require.NotEmpty(t, messages)
	for _, quoted := range messages {
		pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(quoted[1]), "…", ".*"))
		assert.True(t, slices.ContainsFunc(literals, pattern.MatchString), "no string in the source says %q", quoted[1])
	}
}

func TestEveryNamedTestExists(t *testing.T) {
	exists := map[string]bool{}
	for _, file := range goFiles(t) {
		if strings.HasSuffix(file, "_test.go") {
			for _, found := range testFunc.FindAllStringSubmatch(read(t, file), -1) {
				exists[found[1]] = true
			}
		}
	}
	require.Regexp(t, testName, prose(t, "contributing.md"))
	for _, page := range pages(t) {
		for _, found := range testName.FindAllStringSubmatch(prose(t, page), -1) {
			assert.True(t, exists[found[1]], "%s names %s, which does not exist", page, found[1])
		}
	}
}

func pages(t *testing.T) []string {
	names, err := filepath.Glob("*.md")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	return names
}

func read(t *testing.T, file string) string {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}

func prose(t *testing.T, page string) string { return fencedBlock.ReplaceAllString(read(t, page), "") }

// anchors returns the names that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	for _, found := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return names
}

func goFiles(t *testing.T) (files []string) {
	for _, root := range []string{"../framework", "../executor", "../e2e"} {
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Ext(path) == ".go" {
				files = append(files, path)
			}
			return err
		}))
	}
	return files
}

// stringsIn returns a Go file's string literals, so that a comment cannot stand in for a message.
func stringsIn(t *testing.T, file string) (literals []string) {
	source := []byte(read(t, file))
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(file, -1, len(source)), source, nil, 0)
	for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
		if kind == token.STRING {
			literal, err := strconv.Unquote(text)
			require.NoError(t, err)
			literals = append(literals, literal)
		}
	}
	return literals
}
