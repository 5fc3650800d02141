package upload

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	gitIgnore    = ".gitignore"
	ownIgnore    = ".tfmesosignore"
	dockerIgnore = ".dockerignore"
)

// rules say what the ignore files leave out of a folder. Names are relative to it, with slashes.
type rules struct {
	// top is the folder's repository, or the folder itself; prefix leads from there to the folder.
	top, prefix string
	git         *gitignore.Matcher
	docker      *patternmatcher.PatternMatcher // nil unless it applies
	// used lists the kinds of file that were found.
	used []string
}

// newRules reads the rules that come from outside the folder's tree. Those inside come with enter.
func newRules(root string) (*rules, error) {
	r, err := repositoryRules(root)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(root, ownIgnore)); err == nil {
		return r, nil
	}
	file := filepath.Join(root, dockerIgnore)
	text, err := r.read(file)
	if text == nil {
		return r, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
	if err == nil {
		r.docker, err = patternmatcher.New(patterns)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct it, or write a %s to use in its place", file, err, ownIgnore)
	}
	return r, nil
}

// repositoryRules returns the rules of the folders above root in its Git repository.
// They do not count if they leave root itself out, since the user has asked for it.
func repositoryRules(root string) (*rules, error) {
	alone := &rules{top: root, git: gitignore.New("")}
	r := &rules{top: root, git: gitignore.New("")}
	var above []string
	for {
		if _, err := os.Lstat(filepath.Join(r.top, ".git")); err == nil {
			break
		} else if r.top == filepath.Dir(r.top) {
			return alone, nil
		}
		above = slices.Insert(above, 0, filepath.Base(r.top))
		r.top = filepath.Dir(r.top)
	}
	for i := range above {
		if err := r.load(path.Join(above[:i]...)); err != nil {
			return nil, err
		}
	}
	if r.prefix = path.Join(above...); r.prefix != "" && r.git.MatchPath(r.prefix, true) {
		return alone, nil
	}
	return r, nil
}

// enter adds the rules of a folder, after those of its parents.
func (r *rules) enter(name string) error {
	if name == "." {
		return r.load(r.prefix)
	}
	return r.load(path.Join(r.prefix, name))
}

func (r *rules) load(dir string) error {
	for _, name := range []string{gitIgnore, ownIgnore} {
		text, err := r.read(filepath.Join(r.top, dir, name))
		if err != nil {
			return err
		}
		if text != nil {
			r.git.AddPatterns(text, dir)
		}
	}
	return nil
}

// read returns an ignore file as UTF-8, however Windows saved it, or nil if there is none.
func (r *rules) read(file string) ([]byte, error) {
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	text, err := os.ReadFile(file)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, err
	}
	if kind := filepath.Base(file); !slices.Contains(r.used, kind) {
		r.used = append(r.used, kind)
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

// match reports whether an entry is left out, and if so whether all that is under it is too.
func (r *rules) match(name string, isFolder bool) (ignored, wholly bool, err error) {
	if r.git.MatchPath(path.Join(r.prefix, name), isFolder) {
		return true, true, nil
	}
	if r.docker == nil {
		return false, false, nil
	}
	if ignored, err = r.docker.MatchesOrParentMatches(name); err != nil {
		return false, false, fmt.Errorf("%s: %w", dockerIgnore, err)
	}
	// Unlike Git, Docker can bring back a file whose folder is left out.
	return ignored, ignored && !slices.ContainsFunc(r.docker.Patterns(), func(p *patternmatcher.Pattern) bool {
		first, _, nested := strings.Cut(p.String(), "/")
		top, _, _ := strings.Cut(name, "/")
		under, _ := path.Match(first, top)
		return p.Exclusion() && (nested && under || strings.Contains(first, "**"))
	}), nil
}
