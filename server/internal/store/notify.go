package store

import "sync"

// listeners holds, by topic, who is to be told of a change.
type listeners struct {
	mu      sync.Mutex
	byTopic map[string]map[chan struct{}]struct{}
}

// Listen returns a channel that has a value after any commit that notified one of the topics. It is a hint to read again.
func (s *Store) Listen(topics ...string) (changed <-chan struct{}, stop func()) {
	l, c := &s.listeners, make(chan struct{}, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, topic := range topics {
		if l.byTopic == nil {
			l.byTopic = map[string]map[chan struct{}]struct{}{}
		}
		if l.byTopic[topic] == nil {
			l.byTopic[topic] = map[chan struct{}]struct{}{}
		}
		l.byTopic[topic][c] = struct{}{}
	}
	return c, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, topic := range topics {
			if delete(l.byTopic[topic], c); len(l.byTopic[topic]) == 0 {
				delete(l.byTopic, topic)
			}
		}
	}
}

// Notify tells a topic's listeners, in every server, once the transaction has been committed. A topic has no spaces.
func (t Tx) Notify(topic string) { *t.topics = append(*t.topics, topic) }

func (l *listeners) tell(topics []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, topic := range topics {
		wake(l.byTopic[topic])
	}
}

func (l *listeners) tellAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, waiting := range l.byTopic {
		wake(waiting)
	}
}

func wake(waiting map[chan struct{}]struct{}) {
	for c := range waiting {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// Reconnected is a topic that is notified only when notices from other servers may have been lost, and so may the
// database's latest changes.
const Reconnected = "reconnected"
