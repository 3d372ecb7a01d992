package link

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/proto"
)

// clock knows how far a server's clock is from ours.
type clock struct{ ahead atomic.Int64 }

// compare takes the server's time from an answer. A few seconds may be the network's, and are ignored.
func (c *clock) compare(answer http.Header) {
	if theirs, err := time.Parse(time.RFC3339Nano, answer.Get(proto.HeaderNow)); err == nil {
		c.ahead.Store(int64(time.Until(theirs).Round(10 * time.Second)))
	}
}

// Local returns the moment at which this machine's clock will read as the server's does at t.
func (c *clock) Local(t time.Time) time.Time { return t.Add(-time.Duration(c.ahead.Load())) }
