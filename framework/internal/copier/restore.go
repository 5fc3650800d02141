package copier

import (
	"archive/tar"
	"bufio"
	"cmp"
	"crypto/subtle"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	pb "github.com/tfmesos/tfmesos/proto"
)

// Restore serves pb.RestorePath to executors.
func (c *Copier) Restore(w http.ResponseWriter, r *http.Request) {
	t := c.asking(r)
	if t == nil {
		http.Error(w, "the scheduler has launched no such task, or it has ended", http.StatusForbidden)
		return
	}
	body := bufio.NewWriterSize(w, 256<<10)
	archive, err := tar.NewWriter(body), error(nil)
	if input := r.URL.Query().Get("input"); input == "" {
		err = t.sendOwn(archive)
	} else if !t.hasInput(input) {
		http.Error(w, "it has been removed", http.StatusGone)
		return
	} else {
		err = t.sendInput(archive, input)
	}
	if err == nil {
		err = cmp.Or(archive.Close(), body.Flush())
	}
	if err != nil {
		if r.Context().Err() == nil {
			c.config.Log.Warnf("job %s: cannot send %s its files: %v", t.run.Spec.ID, t.task.Name(), err)
		}
		panic(http.ErrAbortHandler) // only this tells the executor that the archive is incomplete
	}
}

// asking returns the live attempt whose token the request has, or nil.
func (c *Copier) asking(r *http.Request) *task {
	id := strings.TrimPrefix(r.URL.Path, pb.RestorePath)
	run := c.config.Records.RunOfTask(id)
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+c.config.Token(id))) != 1 || run == nil {
		return nil
	}
	if task := run.TaskOf(id); task.Last().ID == id && !task.Last().State.Ended() {
		return c.newTask(run, task, task.Last())
	}
	return nil
}

// partOfSweep matches what follows a sweep's folder in that of an experiment, or of a subset.
var partOfSweep = regexp.MustCompile(`^/(\d+|` + regexp.QuoteMeta(job.SubsetsDir) + `/[0-9a-f]+)$`)

// hasInput reports whether a folder is there, and is that of one of the run's inputs or of a part of it.
func (t *task) hasInput(dir string) bool {
	for _, in := range t.run.After {
		if input := t.config.Records.Run(in.Run); input != nil {
			if rest, within := strings.CutPrefix(dir, input.SubmissionDir()); within && (rest == "" || in.Experiments > 0 && partOfSweep.MatchString(rest)) {
				_, err := os.Stat(dir)
				return !errors.Is(err, fs.ErrNotExist)
			}
		}
	}
	return false
}

// sendInput sends a subset with its experiments in place of its links to them, and a sweep without its subsets.
func (t *task) sendInput(archive *tar.Writer, dir string) error {
	subsets, all := filepath.Dir(dir), func(string, fs.FileInfo, version) bool { return true }
	if filepath.Base(subsets) != job.SubsetsDir {
		return t.send(archive, dir, "", func(name string, _ fs.FileInfo, _ version) bool { return name != job.SubsetsDir })
	}
	var experiments []string
	err := t.send(archive, dir, "", func(name string, _ fs.FileInfo, v version) bool {
		if v.Target != "" {
			experiments = append(experiments, name)
		}
		return v.Target == ""
	})
	for i := 0; i < len(experiments) && err == nil; i++ {
		if err = archive.WriteHeader(&tar.Header{Name: experiments[i], Typeflag: tar.TypeDir, Mode: 0o700, ModTime: time.Now()}); err == nil {
			err = t.send(archive, filepath.Join(filepath.Dir(subsets), experiments[i]), experiments[i]+"/", all)
		}
	}
	return err
}

// sendOwn sends the run's folder, or of that only an instance's own files, and notes what the sandbox then has.
func (t *task) sendOwn(archive *tar.Writer) error {
	before, err := t.readLedger()
	if err != nil {
		return err
	}
	l, results := &ledger{Attempt: t.attempt.ID, Files: map[string]version{}}, t.run.ResultsOf(t.task)
	err = t.send(archive, t.run.OutputDir, "", func(name string, info fs.FileInfo, v version) bool {
		had, known := before.Files[name]
		top, rest, _ := strings.Cut(name, "/")
		switch {
		case top == job.KeptWorkDirs:
			if rest != "" && !within(name, results.WorkDir) && !strings.HasPrefix(name, results.WorkDir+".") {
				return false
			}
		case results.InstanceDir != "":
			// A resumed run's instances have no ledgers yet, and their predecessors' files have moved up.
			if top != results.InstanceDir && !known && (t.run.Resume == nil || strings.HasPrefix(top, job.InstancePrefix)) {
				return false
			}
		default:
			// What an earlier run has left is any member's to replace.
			own := known && !had.Borrowed && had.same(v) || disk.ChangeTime(info).Before(results.SubmittedAt)
			v.Borrowed = t.run.Spec.Gang && !t.prevails && !own
		}
		l.Files[name] = v
		return true
	})
	if errors.Is(err, fs.ErrNotExist) && len(l.Files) == 0 {
		err = nil // the first copy makes it again
	}
	if err != nil || len(l.Files)+len(before.Files) == 0 {
		return err
	}
	return t.write(ledgerFile, l)
}

func within(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

// send leaves out what has been set aside, and what wanted refuses with all that is in it. Each name starts with prefix.
func (t *task) send(archive *tar.Writer, dir, prefix string, wanted func(name string, info fs.FileInfo, v version) bool) error {
	defer t.folders.lockToRead(dir)()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return walk(root, ".", func(name string, info fs.FileInfo) (bool, error) {
		v, err := versionFrom(root, name, info)
		if err != nil || info.Name() == job.SetAsideDir || v.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || !wanted(name, info, v) {
			return false, err
		}
		header := &tar.Header{Name: prefix + name, Mode: int64(v.Mode.Perm()), Size: v.Size, ModTime: time.Unix(0, v.Modified), Linkname: v.Target, Format: tar.FormatPAX}
		switch {
		case v.Mode.IsDir():
			header.Typeflag = tar.TypeDir
			return true, archive.WriteHeader(header)
		case !v.Mode.IsRegular():
			header.Typeflag = tar.TypeSymlink
			return false, archive.WriteHeader(header)
		}
		file, err := root.Open(name)
		if err != nil {
			return false, err
		}
		defer file.Close()
		if err = archive.WriteHeader(header); err == nil {
			_, err = io.CopyN(archive, file, v.Size)
		}
		return false, err
	})
}
