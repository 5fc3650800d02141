package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"
)

// bbolt has no checksum of its values, and a flipped bit can leave valid JSON
// with another command in it. So the file holds the sum of every record's CRC,
// which a commit can keep current without reading more than it changes.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func recordCRC(bucket, key, value []byte) uint64 {
	if value == nil || bytes.Equal(bucket, metaBucket) && bytes.Equal(key, checksumKey) {
		return 0
	}
	head := binary.BigEndian.AppendUint32(append(make([]byte, 0, 32), bucket...), uint32(len(key)))
	return uint64(crc32.Update(crc32.Checksum(append(head, key...), castagnoli), castagnoli, value))
}

// checksum reads every record.
func checksum(tx *bolt.Tx) []byte {
	var sum uint64
	for _, name := range bucketNames {
		bucket := tx.Bucket(name)
		if bucket == nil { // in an earlier format
			continue
		}
		cursor := bucket.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			sum += recordCRC(name, key, value)
		}
	}
	return binary.BigEndian.AppendUint64(nil, sum)
}

// Keys mostly rise, so bbolt's half-full pages would stay so.
const fillPercent = 0.9

// summed is a bucket that keeps the checksum in step.
type summed struct {
	boltBucket
	name []byte
	sum  *uint64
}

func (b summed) Put(key, value []byte) error {
	b.FillPercent = fillPercent
	*b.sum += recordCRC(b.name, key, value) - recordCRC(b.name, key, b.Get(key))
	return b.Bucket.Put(key, value)
}

func (b summed) Delete(key []byte) error {
	b.FillPercent = fillPercent
	*b.sum -= recordCRC(b.name, key, b.Get(key))
	return b.Bucket.Delete(key)
}

// update is the one way to change a file of the current format.
func update(db *bolt.DB, change func(Records) error) error {
	return db.Update(func(tx *bolt.Tx) error {
		meta := tx.Bucket(metaBucket)
		sum := binary.BigEndian.Uint64(meta.Get(checksumKey))
		open := func(name []byte) RangeBucket { return summed{boltBucket{tx.Bucket(name)}, name, &sum} }
		if err := change(recordsIn(open)); err != nil {
			return err
		}
		return meta.Put(checksumKey, binary.BigEndian.AppendUint64(nil, sum))
	})
}
