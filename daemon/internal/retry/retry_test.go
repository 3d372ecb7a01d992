package retry

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWriteIsTriedEverLessOftenUntilItWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Writer
		tries, roomAt := make(chan time.Time, 100), time.Now().Add(time.Minute)
		var write func()
		write = func() {
			var err error
			if tries <- time.Now(); time.Now().Before(roomAt) {
				err = errors.New("full")
			}
			_ = w.Note(err, write)
		}
		write()
		write()
		if w.Fault() == nil {
			t.Error("the fault is not reported")
		}
		time.Sleep(time.Hour)
		count, last := len(tries), time.Time{}
		for range count {
			last = <-tries
		}
		if w.Fault() != nil || count > 21 || last.Sub(roomAt) > maxPause {
			t.Errorf("%d tries, the last %v after there was room, leaving %v", count, last.Sub(roomAt), w.Fault())
		}
	})
}
