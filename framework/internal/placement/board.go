package placement

import (
	"cmp"
	"container/heap"
	"slices"
)

// maxListed bounds the entries of all shortlists on a board, at about 100 MB.
const maxListed = 2 << 20

// Board is a set of offers from which several requests take in turn. A request
// that comes back often keeps its offers ranked, and then looks again only at
// those that have changed. It gets the place that a search of all would give.
type Board struct {
	offers []*Offer
	// taken logs the position of an offer each time that it shrinks.
	taken []int32
	// versions holds, for each offer, the length of that log when it last shrank.
	versions []int32
	// listed is the room of all shortlists together.
	listed int
	// repricings counts the calls of Repriced.
	repricings int
}

// NewBoard returns a board of offers, whose Free must from now on shrink only through it or Changed.
func NewBoard(offers []*Offer) *Board {
	return &Board{offers: offers, versions: make([]int32, len(offers))}
}

// Changed says that resources have been taken from the offers for which changed reports true.
func (b *Board) Changed(changed func(*Offer) bool) {
	for i, offer := range b.offers {
		if changed(offer) {
			b.touch(i)
		}
	}
}

// Repriced says that the agents' prices have changed, and with them the rank of every offer.
func (b *Board) Repriced() { b.repricings++ }

func (b *Board) touch(position int) {
	b.taken = append(b.taken, int32(position))
	b.versions[position] = int32(len(b.taken))
}

// Place is Request.Place. A request can be used on one board only.
func (b *Board) Place(r *Request) (Placement, bool) {
	best, position := b.best(r)
	if position < 0 {
		return best, false
	}
	b.touch(position)
	return r.take(best), true
}

// PlaceOn is Place, with only the offer at that position to choose from.
func (b *Board) PlaceOn(r *Request, position int) (Placement, bool) {
	place, ok := r.Place(b.offers[position : position+1])
	if ok {
		b.touch(position)
	}
	return place, ok
}

// Best returns where Place would put a task, and takes nothing.
func (b *Board) Best(r *Request) (Placement, bool) {
	best, position := b.best(r)
	return best, position >= 0
}

// Done frees what the board keeps for a request.
func (b *Board) Done(r *Request) {
	b.listed -= r.shortlist.room
	r.shortlist = shortlist{}
}

func (b *Board) best(r *Request) (Placement, int) {
	// Most requests place one task or none, and a search costs less than a list. Not so where a search is long.
	const worthListing, longSearch = 16, 2000
	list := &r.shortlist
	if list.searches++; list.room == 0 {
		if list.searches == 1 && len(b.offers) < longSearch || len(b.offers) < worthListing || r.ranksShift() || b.listed > maxListed {
			return r.search(b.offers)
		}
		list.room = len(b.offers) + len(b.offers)/4
		b.listed += list.room
		b.relist(r)
	} else if list.repricings != b.repricings {
		b.relist(r)
	}

	if len(list.entries)+len(b.taken)-list.seen > list.room {
		// Drop the entries of offers that have changed since they were ranked.
		list.entries = slices.DeleteFunc(list.entries, func(e entry) bool { return e.version != b.versions[e.position] })
		heap.Init(list)
	}
	for ; list.seen < len(b.taken); list.seen++ {
		if position := b.taken[list.seen]; int(b.versions[position]) == list.seen+1 {
			if ranked, ok := r.rank(b.offers[position]); ok {
				list.entries = append(list.entries, entry{ranked, position, b.versions[position]})
				heap.Fix(list, len(list.entries)-1)
			}
		}
	}
	// Offers only shrink, so one that does not fit now never will.
	for ; len(list.entries) > 0; heap.Pop(list) {
		first := list.entries[0]
		if offer := b.offers[first.position]; first.version == b.versions[first.position] && (r.Usable == nil || r.Usable(offer)) {
			if place, misfits := r.fit(offer); len(misfits) == 0 {
				return place, int(first.position)
			}
		}
	}
	return Placement{}, -1
}

func (b *Board) relist(r *Request) {
	list := &r.shortlist
	list.entries, list.repricings = list.entries[:0], b.repricings
	for position, offer := range b.offers {
		if ranked, ok := r.rank(offer); ok {
			list.entries = append(list.entries, entry{ranked, int32(position), b.versions[position]})
		}
	}
	list.seen = len(b.taken)
	heap.Init(list)
}

// shortlist is a heap of the offers that one request may fit.
type shortlist struct {
	entries []entry
	// seen is how much of the board's taken it has caught up with, and repricings how many of those.
	seen, repricings int
	searches, room   int
}

type entry struct {
	rank              rank
	position, version int32
}

func (l *shortlist) Len() int      { return len(l.entries) }
func (l *shortlist) Swap(i, j int) { l.entries[i], l.entries[j] = l.entries[j], l.entries[i] }
func (l *shortlist) Push(e any)    { l.entries = append(l.entries, e.(entry)) }

func (l *shortlist) Less(i, j int) bool {
	a, b := &l.entries[i], &l.entries[j]
	return cmp.Or(a.rank.compare(&b.rank), int(a.position-b.position)) < 0
}

// Pop returns nothing, which saves an allocation.
func (l *shortlist) Pop() any {
	l.entries = l.entries[:len(l.entries)-1]
	return nil
}
