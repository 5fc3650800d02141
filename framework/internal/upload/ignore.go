package upload

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

const (
	gitIgnore    = ".gitignore"
	dockerIgnore = ".dockerignore"
	// OwnIgnore is the ignore file that has the last word.
	OwnIgnore = ".tfmesosignore"
)

// windowsPath finds a backslash that escapes nothing, in a line that is no comment.
var windowsPath = regexp.MustCompile(`(?m)^(?:[^#\\\n](?:[^\\\n]|\\[^\pL\pN\n])*)\\[\pL\pN].*`)

// rules say what the ignore files leave out of one folder. Each folder's derive from its parent's. Paths are absolute.
type rules struct {
	root   string
	own    *patterns
	git    repository
	docker *patternmatcher.PatternMatcher
}

// newRules returns the rules of the uploaded folder, with those from above it in its repository.
func newRules(root string) (r rules, err error) {
	top := topOf(root)
	r = rules{root: root, own: newPatterns(top, false)}
	if err := r.openRepository(top, root); err != nil {
		return r, err
	}
	dir := top
	for part := range strings.SplitSeq(strings.TrimPrefix(root[len(top):], "/"), "/") {
		if part == "" {
			break
		} else if err := r.load(dir); err != nil {
			return r, err
		}
		dir = filepath.Join(dir, part)
	}
	if err := r.load(root); err != nil {
		return r, err
	}

	text, err := readIgnoreFile(filepath.Join(root, dockerIgnore))
	if err != nil {
		return r, err
	}
	lines, err := ignorefile.ReadAll(strings.NewReader(text))
	if err == nil {
		r.docker, err = patternmatcher.New(lines)
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w; correct it", filepath.Join(root, dockerIgnore), err)
	}
	return r, nil
}

func (r *rules) openRepository(top, dir string) error {
	var excludes []string
	r.git, excludes = openRepository(top, dir)
	for _, file := range excludes {
		text, err := readIgnoreFile(file)
		if err != nil {
			return err
		}
		r.git.ignores.add(ignoreFile{text, top, r.shown(file)}, r.root)
	}
	return nil
}

// shown names an ignore file from the uploaded folder, if it is in there.
func (r *rules) shown(file string) string { return strings.TrimPrefix(file, r.root+"/") }

// load adds the ignore files in a folder, after those of its parents.
func (r *rules) load(dir string) error {
	file := filepath.Join(dir, gitIgnore)
	text, err := readIgnoreFile(file)
	if err != nil {
		return err
	}
	r.git.ignores.add(ignoreFile{text, dir, r.shown(file)}, r.root)

	file = filepath.Join(dir, OwnIgnore)
	if text, err = readIgnoreFile(file); err != nil {
		return err
	}
	if !utf8.ValidString(text) {
		return fmt.Errorf("%s is not UTF-8, so a name in it may match nothing; save it as UTF-8", file)
	}
	if at := windowsPath.FindStringIndex(text); at != nil {
		return fmt.Errorf("%s:%d: %q has a backslash; write / between folders", file, 1+strings.Count(text[:at[0]], "\n"), text[at[0]:at[1]])
	}
	r.own.add(ignoreFile{text, dir, r.shown(file)}, r.root)
	if bad := r.own.matcher.Errors(); len(bad) > 0 {
		return fmt.Errorf("%s:%d: %q is not a pattern (%s); correct it", file, bad[0].Line, bad[0].Pattern, bad[0].Message)
	}
	return nil
}

// enter returns the rules of a folder within r's. Wanted is false if only some exception leads into it.
func (r rules) enter(dir string, wanted bool) (rules, error) {
	if r.own.match(dir, true).Negate {
		if r.git.ignores.match(dir, true).Ignored {
			r.git.ignores = r.git.ignores.keeping(dir)
		}
		var lines []string
		for _, p := range r.docker.Patterns() {
			if p.Exclusion() {
				lines = append(lines, "!"+p.String())
			} else if matches, _ := patternmatcher.MatchesOrParentMatches(r.shown(dir), []string{p.String()}); !matches {
				lines = append(lines, p.String())
			}
		}
		r.docker, _ = patternmatcher.New(lines) // they have passed before
	}
	if wanted && exists(dir, ".git") { // a submodule, or another repository, in which the outer one's rules do not hold
		if err := r.openRepository(dir, dir); err != nil {
			return r, err
		}
	}
	err := r.load(dir)
	return r, err
}

// names reports whether a "!" line spells out an entry's own name, as it must for credentials.
func (r rules) names(file string, isFolder bool) bool {
	own := r.own.match(file, isFolder)
	last := path.Base(strings.TrimPrefix(strings.TrimRight(own.Pattern, " "), "!"))
	return own.Negate && strings.ReplaceAll(last, `\`, "") == r.own.fold(filepath.Base(file))
}

// ignoredBy returns the ignore file that leaves an entry out, if one does.
func (r rules) ignoredBy(file string, isFolder bool) (string, error) {
	switch own := r.own.match(file, isFolder); {
	case own.Ignored:
		return own.Source, nil
	case own.Negate, r.git.tracks(file):
		return "", nil
	}
	var source string
	if git := r.git.ignores.match(file, isFolder); git.Ignored {
		source = git.Source
	} else if ignored, err := r.docker.MatchesOrParentMatches(r.shown(file)); err != nil {
		return "", fmt.Errorf("%s: %w; correct it", dockerIgnore, err)
	} else if ignored {
		source = dockerIgnore
	}
	if source != "" && r.git.unasked != nil {
		return "", fmt.Errorf("%s names %q, which is sent only if Git tracks it, but Git cannot be asked: %w; mend that, or decide with a line in %s",
			source, r.shown(file), r.git.unasked, OwnIgnore)
	}
	return source, nil
}

// hasExceptionIn reports whether something may be sent from a folder that the ignore file source leaves out.
func (r rules) hasExceptionIn(dir, source string) bool {
	// Unlike Git, Docker can bring back a file whose folder is left out.
	return r.own.hasExceptionIn(dir) && !r.own.match(dir, true).Ignored ||
		source == dockerIgnore && slices.ContainsFunc(r.docker.Patterns(), func(p *patternmatcher.Pattern) bool {
			return p.Exclusion() && leadsThrough(strings.Split(p.String(), "/"), r.shown(dir))
		})
}
