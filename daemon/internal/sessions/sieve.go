package sessions

import (
	"bytes"
	"hash/maphash"
	"os"

	"github.com/purserhq/purser/proto/words"
)

// sieve is a Bloom filter of a session's words and their starts. It is made at the first search, and spares each
// later one reading the words of all but a few sessions in a thousand that do not match.
type sieve []uint64

const (
	bitsPerWord, probes = 20, 7
	// stemLength is how much of a word's start is known to the sieve.
	stemLength = 3
)

func (s sieve) probe(hash uint64, set bool) bool {
	for range probes {
		bit := uint64(uint32(hash)) * uint64(len(s)*64) >> 32
		if set {
			s[bit/64] |= 1 << (bit % 64)
		} else if s[bit/64]>>(bit%64)&1 == 0 {
			return false
		}
		hash += hash>>32 | 1
	}
	return true
}

// search is the terms of one search.
type search struct {
	*Store
	terms  []words.Term
	hashes []uint64
}

func (s *Store) newSearch(terms []words.Term) search {
	q := search{Store: s, terms: terms}
	for _, t := range terms {
		if t.Prefix {
			q.hashes = append(q.hashes, ^maphash.String(s.seed, t.Word[:stemLength]))
		} else {
			q.hashes = append(q.hashes, maphash.String(s.seed, t.Word))
		}
	}
	return q
}

// finds is words.Find for a session.
func (q search) finds(v *view) (hit uint64, all bool) {
	known := v.sieve.Load()
	for i := 0; known != nil && i < len(q.hashes); i++ {
		if !known.probe(q.hashes[i], false) {
			return 0, false
		}
	}
	stored, err := os.ReadFile(q.path(wordsDir, v.file.Key)) // one without words has no file
	about := words.About(v.Session)
	if known == nil && err == nil {
		every := bytes.Fields(words.List(stored))
		for _, word := range words.Of(about) {
			every = append(every, []byte(word))
		}
		made := make(sieve, len(every)*bitsPerWord/64+1)
		for _, word := range every {
			made.probe(maphash.Bytes(q.seed, word), true)
			made.probe(^maphash.Bytes(q.seed, word[:min(len(word), stemLength)]), true)
		}
		v.sieve.Store(&made)
	}
	return words.Find(stored, about, q.terms)
}
