package tfmesospb

import (
	"crypto/aes"
	"crypto/cipher"
	"io"
)

const (
	// UploadFolder is an archive's one folder, and so the command's in the sandbox.
	UploadFolder = "upload"
	// UploadFile is the encrypted archive's name, in its address and in the sandbox.
	UploadFile = "tfmesos-upload.enc"
	// UploadTmpfs is mounted in a Docker container, for a user who may write nowhere else.
	UploadTmpfs = "/.tfmesos-upload"
	// NamesFile may be at the top of a stored archive that was packed for Mesos to unpack, with ASCII
	// stand-ins for its names. It contains pairs of a stand-in's path and its true last element, each
	// ended by NUL, in the order in which to rename them.
	NamesFile = ".tfmesos-names"
)

// Crypt encrypts or decrypts an archive, with AES in counter mode. No two archives have
// the same key, so the counter starts at zero. It is the digest that shows a change.
func (u *Upload) Crypt(archive io.Reader) (io.Reader, error) {
	block, err := aes.NewCipher(u.Key)
	if err != nil {
		return nil, err
	}
	return cipher.StreamReader{S: cipher.NewCTR(block, make([]byte, aes.BlockSize)), R: archive}, nil
}
