package outlog

import "iter"

// aheadSize is how much output is handed over at a time, unless it comes to aheadRecords first.
const aheadSize, aheadRecords = 256 << 10, 4096

// batch is records, with the bytes that they share.
type batch struct {
	records []Record
	data    []byte
}

// ReadAhead is Records for a reader who wants most of the log. Another goroutine reads and unpacks it meanwhile.
func (l *Log) ReadAhead(from int64) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		const batches = 3
		filled, free := make(chan *batch, batches), make(chan *batch, batches)
		for range batches - 1 {
			free <- new(batch)
		}
		go func() {
			defer close(filled)
			b := new(batch)
			for r := range l.Records(from) {
				b.data = append(b.data, r.Data...)
				r.Data = b.data[len(b.data)-len(r.Data):]
				if b.records = append(b.records, r); len(b.data) >= aheadSize || len(b.records) == aheadRecords {
					filled <- b
					if b = <-free; b == nil {
						return
					}
				}
			}
			filled <- b
		}()
		defer func() {
			close(free)
			for open := true; open; { // until the goroutine has ended
				_, open = <-filled
			}
		}()
		for b := range filled {
			for _, r := range b.records {
				if !yield(r) {
					return
				}
			}
			b.records, b.data = b.records[:0], b.data[:0]
			free <- b
		}
	}
}
