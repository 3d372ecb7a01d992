package store

// Words returns a session's words, in their stored form.
func (t Tx) Words(sessionID string) ([]byte, error) {
	stored, _, err := first(t, oneColumn[[]byte], `SELECT words FROM session_words WHERE session_id = $1`, sessionID)
	return stored, err
}

// PutWords replaces them. PutSession must follow.
func (t Tx) PutWords(sessionID string, stored []byte) error {
	return t.exec(`INSERT INTO session_words (session_id, words) VALUES ($1, $2) ON CONFLICT (session_id) DO UPDATE SET words = $2`, sessionID, stored)
}

// Chunk is a run of a session's records, packed.
type Chunk struct {
	First, Last int64
	Records     []byte
}

func chunkFields(c *Chunk) []any { return []any{&c.First, &c.Last, &c.Records} }

// AddChunk adds records to a session's end.
func (t Tx) AddChunk(sessionID string, c Chunk) error {
	return t.exec(`INSERT INTO session_records (session_id, last_seq, first_seq, records) VALUES ($1, $2, $3, $4)`, sessionID, c.Last, c.First, c.Records)
}

// ChunkAfter returns the first chunk that has a record after one.
func (t Tx) ChunkAfter(sessionID string, seq int64) (Chunk, bool, error) {
	return first(t, chunkFields, `SELECT first_seq, last_seq, records FROM session_records WHERE session_id = $1 AND last_seq > $2 ORDER BY last_seq LIMIT 1`, sessionID, seq)
}

// ChunkBefore returns the last chunk that has a record before one.
func (t Tx) ChunkBefore(sessionID string, seq int64) (Chunk, bool, error) {
	if c, found, err := t.ChunkAfter(sessionID, seq-1); err != nil || found && c.First < seq {
		return c, found, err
	}
	return first(t, chunkFields, `SELECT first_seq, last_seq, records FROM session_records WHERE session_id = $1 AND last_seq < $2 ORDER BY last_seq DESC LIMIT 1`, sessionID, seq)
}

// Part is a run of a native file, which starts at that offset of the file on its machine.
type Part struct {
	Start  int64
	Native []byte
}

// AddPart adds to a session's native file.
func (t Tx) AddPart(sessionID string, p Part) error {
	return t.exec(`INSERT INTO session_parts (session_id, starts_at, native) VALUES ($1, $2, $3)`, sessionID, p.Start, p.Native)
}

// PartAfter returns the part that follows one.
func (t Tx) PartAfter(sessionID string, start int64) (Part, bool, error) {
	return first(t, func(p *Part) []any { return []any{&p.Start, &p.Native} },
		`SELECT starts_at, native FROM session_parts WHERE session_id = $1 AND starts_at > $2 ORDER BY starts_at LIMIT 1`, sessionID, start)
}

// DeleteTranscript leaves a session only its summary. PutSession must follow.
func (t Tx) DeleteTranscript(sessionID string) error {
	for _, table := range [...]string{"session_words", "session_records", "session_parts"} {
		if err := t.exec(`DELETE FROM `+table+` WHERE session_id = $1`, sessionID); err != nil {
			return err
		}
	}
	return nil
}
