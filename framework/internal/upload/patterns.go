package upload

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// maxIgnoreBytes limits one ignore file.
const maxIgnoreBytes = 1 << 20

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	special  = regexp.MustCompile(`[\\*?\[]| $`)
)

// readIgnoreFile returns the file as UTF-8 with plain line ends, however it was saved, or "" if there is none.
func readIgnoreFile(file string) (string, error) {
	switch info, err := os.Stat(file); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), err == nil && !info.Mode().IsRegular():
		return "", nil
	case err == nil && info.Size() > maxIgnoreBytes:
		return "", fmt.Errorf("%s is larger than %d MiB; name folders or patterns in it, and not each file", file, maxIgnoreBytes>>20)
	}
	text, err := os.ReadFile(file)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err == nil && bytes.IndexByte(text, 0) >= 0 {
		return "", fmt.Errorf("%s is not text; save it as UTF-8", file)
	}
	return lineEnds.Replace(string(text)), err
}

// An ignoreFile has lines that count from dir. Source is its name in messages.
type ignoreFile struct{ text, dir, source string }

// patterns are the lines of ignore files in Git's syntax. Its methods take absolute paths under top.
type patterns struct {
	top        string
	ignoreCase bool
	matcher    *gitignore.Matcher
	files      []ignoreFile
	// exceptions are the paths in the lines that start with "!", from top, split at their slashes.
	exceptions [][]string
}

func newPatterns(top string, ignoreCase bool) *patterns {
	return &patterns{top: top, ignoreCase: ignoreCase, matcher: gitignore.New("")}
}

// fold spells a name one way, since macOS may list it in another than was typed.
func (p *patterns) fold(text string) string {
	if text = norm.NFC.String(text); p.ignoreCase {
		return strings.ToLower(text)
	}
	return text
}

// relative returns "" for top itself.
func (p *patterns) relative(file string) string {
	return p.fold(strings.TrimPrefix(strings.TrimPrefix(file, p.top), "/"))
}

// add adds a file's lines over those before them. It drops any that would leave out the folder keep, which the user has asked for.
func (p *patterns) add(file ignoreFile, keep string) {
	if file.text == "" {
		return
	}
	p.files = append(p.files, file)
	scope, lines := p.relative(file.dir), strings.Split(p.fold(file.text), "\n")
	for i, line := range lines {
		if len(keep) > len(file.dir) {
			alone := gitignore.New("")
			if alone.AddPatterns([]byte(line), scope); alone.MatchPath(p.relative(keep), true) {
				lines[i] = ""
			}
		}
		if name, negated := strings.CutPrefix(strings.TrimRight(line, " /"), "!"); negated && strings.Contains(name, "/") {
			p.exceptions = append(p.exceptions, strings.Split(path.Join("/", escape(scope), name), "/")[1:])
		}
	}
	p.matcher.AddPatternsWithSource([]byte(strings.Join(lines, "\n")), scope, file.source)
}

func (p *patterns) match(file string, isFolder bool) gitignore.MatchResult {
	if isFolder {
		return p.matcher.MatchDetail(p.relative(file) + "/")
	}
	return p.matcher.MatchDetail(p.relative(file))
}

// keeping returns the patterns for a folder that the user has asked for: those that leave out something in it still hold.
func (p *patterns) keeping(dir string) *patterns {
	kept := newPatterns(p.top, p.ignoreCase)
	for _, file := range p.files {
		if strings.HasPrefix(dir, file.dir) {
			kept.add(file, dir)
		}
	}
	return kept
}

// hasExceptionIn reports whether a line with "!" gives a path through the folder.
func (p *patterns) hasExceptionIn(dir string) bool {
	return slices.ContainsFunc(p.exceptions, func(pattern []string) bool { return pattern[0] != "**" && leadsThrough(pattern, p.relative(dir)) })
}

// leadsThrough reports whether a pattern, split at its slashes, may match something in the folder.
func leadsThrough(pattern []string, dir string) bool {
	for i, part := range strings.Split(dir, "/") {
		if strings.Contains(pattern[i], "**") {
			return true
		} else if matches, _ := path.Match(pattern[i], part); !matches || i == len(pattern)-1 {
			return false
		}
	}
	return true
}

// escape returns the pattern that matches a path and no other.
func escape(name string) string { return special.ReplaceAllString(filepath.ToSlash(name), `\$0`) }
