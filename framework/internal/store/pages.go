package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math/bits"
	"slices"
)

// bbolt maps its file and trusts every number in it, so a damaged one can make
// it fault, loop or exhaust memory, even in its own Check. That also passes some
// damage which the next commits spread, such as a lowered key in a branch page.
// This file reads the pages first with bounds, after version 2 of bbolt's layout.

const (
	boltMagic, boltVersion   = 0xED0CDAED, 2
	minPageSize, maxPageSize = 1 << 10, 1 << 24

	// Every page starts with its id (8 bytes), its kind (2), its count of elements (2) and of further pages (4).
	pageHeader, elementSize = 16, 16
	metaEnd                 = pageHeader + 64

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01
	// longFreelist in place of a count means that the first element holds it.
	longFreelist = 0xFFFF
	// maxDepth is far more than any tree in a file can have.
	maxDepth = 64
)

var native = binary.NativeEndian

type meta struct{ pageSize, root, freelist, pages, txid uint64 }

func readMeta(file io.ReaderAt, offset uint64) (meta, bool) {
	page := make([]byte, metaEnd)
	_, err := file.ReadAt(page, int64(offset))
	data, sum := page[pageHeader:], fnv.New64a()
	sum.Write(data[:56])
	m := meta{uint64(native.Uint32(data[8:])), native.Uint64(data[16:]), native.Uint64(data[32:]), native.Uint64(data[40:]), native.Uint64(data[48:])}
	return m, err == nil && native.Uint32(data) == boltMagic && native.Uint32(data[4:]) == boltVersion &&
		native.Uint64(data[56:]) == sum.Sum64() && m.pageSize >= minPageSize && bits.OnesCount64(m.pageSize) == 1
}

// pages walks a file, in which each page must be either in use once, or free.
type pages struct {
	meta
	file io.ReaderAt
	seen []bool
}

// checkPages also reports whether one of the two headers is incomplete.
func checkPages(file io.ReaderAt, size int64) (torn bool, err error) {
	if size == 0 {
		return false, damaged("it is empty")
	}
	newest, whole := newestMeta(file)
	switch {
	case whole == 0:
		return false, errors.New("it is not a tfmesos store, or its start has been overwritten")
	case uint64(size)/newest.pageSize < max(newest.pages, 2):
		return false, damaged("it is cut short, to %d of %d bytes", size, newest.pages*newest.pageSize)
	}
	return whole == 1, (&pages{meta: newest, file: file, seen: make([]bool, max(newest.pages, 2))}).check()
}

// newestMeta returns the header that bbolt goes by, and how many are whole. A commit ends
// by overwriting the older one, so a power cut can tear it, and that commit was never acknowledged.
func newestMeta(file io.ReaderAt) (newest meta, whole int) {
	first, ok := readMeta(file, 0)
	if !ok { // and so the size of a page is not known
		for size := uint64(minPageSize); size <= maxPageSize; size *= 2 {
			if second, ok := readMeta(file, size); ok && second.pageSize == size {
				return second, 1
			}
		}
		return meta{}, 0
	}
	switch second, ok := readMeta(file, first.pageSize); {
	case !ok:
		return first, 1
	case second.txid > first.txid:
		return second, 2
	}
	return first, 2
}

func (p *pages) check() error {
	p.seen[0], p.seen[1] = true, true
	if err := p.checkFreelist(); err != nil {
		return err
	}
	if err := p.checkTree(p.root, nil, nil, 0); err != nil {
		return err
	}
	if id := slices.Index(p.seen, false); id >= 0 {
		return damaged("nothing leads to page %d", id)
	}
	return nil
}

func (p *pages) claim(id uint64) error {
	if id >= p.pages || p.seen[id] {
		return damaged("page %d is listed twice, or lies past the end", id)
	}
	p.seen[id] = true
	return nil
}

// read returns a page with those that continue it.
func (p *pages) read(id uint64) ([]byte, error) {
	if err := p.claim(id); err != nil {
		return nil, err
	}
	page := make([]byte, p.pageSize)
	if _, err := p.file.ReadAt(page, int64(id*p.pageSize)); err != nil {
		return nil, err
	}
	if native.Uint64(page) != id {
		return nil, damaged("page %d has been overwritten", id)
	}
	more := uint64(native.Uint32(page[12:]))
	for i := range more {
		if err := p.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	page = append(page, make([]byte, more*p.pageSize)...)
	_, err := p.file.ReadAt(page[p.pageSize:], int64((id+1)*p.pageSize))
	return page, err
}

func (p *pages) checkFreelist() error {
	page, err := p.read(p.freelist)
	if err != nil {
		return err
	}
	ids, count := page[pageHeader:], uint64(native.Uint16(page[10:]))
	if count == longFreelist {
		ids, count = ids[8:], native.Uint64(ids)
	}
	if native.Uint16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return damaged("its list of free pages is unreadable")
	}
	for i := range count {
		if err := p.claim(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

// checkTree checks the tree under a page, whose keys start with first and stay below limit, where those are not nil.
func (p *pages) checkTree(id uint64, first, limit []byte, depth int) error {
	page, err := p.read(id)
	if err != nil {
		return err
	}
	return p.checkNode(id, page, first, limit, depth)
}

func (p *pages) checkNode(id uint64, page, first, limit []byte, depth int) error {
	list, ok := readElements(page)
	if !ok || depth > maxDepth || first != nil && (len(list) == 0 || !bytes.Equal(list[0].key, first)) {
		return damaged("page %d is unreadable", id)
	}
	for i, e := range list {
		next := limit
		if i+1 < len(list) {
			next = list[i+1].key
		}
		var err error
		switch {
		case next != nil && bytes.Compare(e.key, next) >= 0:
			err = damaged("the keys of page %d are out of order", id)
		case e.child != 0:
			err = p.checkTree(e.child, e.key, next, depth+1)
		case e.isBucket && native.Uint64(e.value) != 0:
			err = p.checkTree(native.Uint64(e.value), nil, nil, depth+1)
		case e.isBucket: // a small one has its only page in the value
			err = p.checkNode(id, e.value[elementSize:], nil, nil, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type element struct {
	key, value []byte
	child      uint64 // in a branch
	isBucket   bool
}

func readElements(page []byte) ([]element, bool) {
	if len(page) < pageHeader {
		return nil, false
	}
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) || pageHeader+count*elementSize > len(page) {
		return nil, false
	}
	list := make([]element, count)
	for i := range list {
		data, e := page[pageHeader+i*elementSize:], &list[i]
		word := func(n int) uint64 { return uint64(native.Uint32(data[4*n:])) }
		flags, offset, keySize, valueSize := word(0), word(1), word(2), word(3)
		if kind == branchPage {
			flags, offset, keySize, valueSize, e.child = 0, word(0), word(1), 0, native.Uint64(data[8:])
		}
		e.isBucket = flags == bucketElement
		if offset+keySize+valueSize > uint64(len(data)) || keySize == 0 || flags > bucketElement ||
			e.isBucket && valueSize < elementSize || kind == branchPage && e.child == 0 {
			return nil, false
		}
		e.key, e.value = data[offset:][:keySize], data[offset+keySize:][:valueSize]
	}
	return list, true
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errDamaged, fmt.Sprintf(format, args...))
}
