package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	bolt "go.etcd.io/bbolt"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

// In a backup, the bucket "files" has a bucket for each file, under its path in the data folder.
// That maps each piece's number to the piece's CRC and its bytes.
var filesBucket = []byte("files")

const (
	tokensFile    = "tokens.json"
	resultsFile   = "results.jsonl"
	uploadsFolder = "uploads"
	pieceSize     = 4 << 20
)

// packFiles adds the tokens, the list of results and the uploads of a data folder to a backup.
func packFiles(db *bolt.DB, dir string) error {
	names := []string{tokensFile, resultsFile}
	entries, err := os.ReadDir(filepath.Join(dir, uploadsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), "incoming-") {
			names = append(names, path.Join(uploadsFolder, entry.Name()))
		}
	}
	buffer := make([]byte, crc32.Size+pieceSize)
	for _, name := range names {
		if err := packFile(db, dir, name, buffer); err != nil && !errors.Is(err, fs.ErrNotExist) { // or else it has just been pruned
			return err
		}
	}
	return nil
}

func packFile(db *bolt.DB, dir, name string, buffer []byte) error {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	for number, more := uint64(0), true; more; number++ {
		n, err := io.ReadFull(file, buffer[crc32.Size:])
		if more = err == nil; !more && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		piece := buffer[:crc32.Size+n]
		binary.BigEndian.PutUint32(piece, pieceCRC(name, number, piece[crc32.Size:]))
		err = db.Update(func(tx *bolt.Tx) error {
			files, err := tx.CreateBucketIfNotExists(filesBucket)
			if err != nil {
				return err
			}
			pieces, err := files.CreateBucketIfNotExists([]byte(name))
			if err != nil {
				return err
			}
			return pieces.Put(binary.BigEndian.AppendUint64(nil, number), piece)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func pieceCRC(name string, number uint64, data []byte) uint32 {
	return crc32.Update(crc32.Checksum(binary.BigEndian.AppendUint64([]byte(name), number), castagnoli), castagnoli, data)
}

// unpackFiles moves a backup's files into the data folder. It replaces none, so a token that was revoked there stays so.
func unpackFiles(db *bolt.DB, dir string) (notes []string, err error) {
	err = db.Update(func(tx *bolt.Tx) error {
		files := tx.Bucket(filesBucket)
		if files == nil {
			return nil
		}
		err := files.ForEachBucket(func(key []byte) error {
			name := string(key)
			if name != tokensFile && name != resultsFile && (path.Dir(name) != uploadsFolder || !fs.ValidPath(name)) {
				return damaged("it contains a file named %q", name)
			}
			target := filepath.Join(dir, name)
			if _, err := os.Lstat(target); err == nil {
				if name == tokensFile {
					notes = append(notes, fmt.Sprintf("keeping %s, in place of the backup's tokens", target))
				}
				return nil
			}
			err := unpackFile(files.Bucket(key), name, target)
			if errors.Is(err, errDamaged) && name != tokensFile { // the records are worth more than any other file
				notes, err = append(notes, fmt.Sprintf("the backup's %s is damaged, and is left out", name)), nil
			}
			return err
		})
		// The files must be on disk before their only other copy goes.
		if failed := disk.Sync(filepath.Join(dir, uploadsFolder)); !errors.Is(failed, fs.ErrNotExist) {
			err = cmp.Or(err, failed)
		}
		return cmp.Or(err, disk.Sync(dir), tx.DeleteBucket(filesBucket))
	})
	return notes, err
}

func unpackFile(pieces *bolt.Bucket, name, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	file, err := renameio.TempFile(filepath.Dir(target), target)
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // nothing reads what is left
	var number uint64
	err = pieces.ForEach(func(_, piece []byte) error {
		sum, data := piece[:min(len(piece), crc32.Size)], piece[min(len(piece), crc32.Size):]
		if !bytes.Equal(sum, binary.BigEndian.AppendUint32(nil, pieceCRC(name, number, data))) {
			return damaged("its copy of %s does not match its checksum", name)
		}
		number++
		_, err := file.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
