package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
)

// chunkBytes is about how much of a transcript is packed together, and so must be unpacked for one record.
const chunkBytes = 64 << 10

// pack divides records into chunks, each of lines of JSON.
func (c *Catalog) pack(records []proto.ChatRecord) (chunks []store.Chunk, err error) {
	var lines bytes.Buffer
	encoder, first := json.NewEncoder(&lines), 0
	encoder.SetEscapeHTML(false)
	for i, r := range records {
		if err := encoder.Encode(r); err != nil {
			return nil, err
		} else if lines.Len() >= chunkBytes || i == len(records)-1 {
			chunks = append(chunks, store.Chunk{First: int64(records[first].Seq), Last: int64(r.Seq), Records: c.packer().EncodeAll(lines.Bytes(), nil)})
			first = i + 1
			lines.Reset()
		}
	}
	return chunks, nil
}

// unpack returns a chunk's records, or only the one with a Seq that is not 0.
func (c *Catalog) unpack(chunk store.Chunk, only uint64) (records []proto.ChatRecord, err error) {
	lines, err := c.unpacker().DecodeAll(chunk.Records, nil)
	start := fmt.Appendf(nil, `{"seq":%d,`, only)
	for line := range bytes.Lines(lines) {
		if err == nil && (only == 0 || bytes.HasPrefix(line, start)) {
			records = append(records, proto.ChatRecord{})
			err = json.Unmarshal(line, &records[len(records)-1])
		}
	}
	return records, err
}
