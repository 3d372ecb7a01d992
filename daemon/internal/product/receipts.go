package product

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/purserhq/purser/proto"
)

const (
	receiptSuffix  = ".json"
	maxReceipts    = 256
	maxReceiptSize = 2 << 20
)

// Product is a receipt, under the name of its file.
type Product struct {
	proto.Receipt
	Name string
	file version
	// fault is why it is ignored, if it is.
	fault error
}

// version tells a file from what it was before.
type version struct {
	written, size int64
	mode          fs.FileMode
}

// readReceipts returns all that are in dir, newest first, with the faults that reading can find.
func readReceipts(dir string) ([]Product, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Product
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), receiptSuffix); ok {
			if info, err := entry.Info(); err == nil { // or it has just been removed
				all = append(all, Product{Name: name, file: version{info.ModTime().UnixNano(), info.Size(), info.Mode()}})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Product) int { return cmp.Compare(b.file.written, a.file.written) })
	for i := range all {
		p := &all[i]
		if i >= maxReceipts {
			p.fault = fmt.Errorf("only the newest %d receipts are read; remove those of products that have gone", maxReceipts)
		} else if p.fault = proto.CheckName("product", p.Name); p.fault == nil {
			p.Receipt, p.fault = readReceipt(filepath.Join(dir, p.Name+receiptSuffix))
		}
	}
	return slices.DeleteFunc(all, func(p Product) bool { return errors.Is(p.fault, fs.ErrNotExist) }), err
}

func readReceipt(path string) (r proto.Receipt, err error) {
	f, err := openPrivate(path)
	if err != nil {
		return r, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxReceiptSize+1))
	if err != nil {
		return r, err
	} else if len(data) > maxReceiptSize {
		return r, fmt.Errorf("it is over %d MiB; list fewer names", maxReceiptSize>>20)
	}
	// A later format may give a field another type, and Check then has the better answer.
	if err := json.Unmarshal(data, &r); err != nil && r.Format <= proto.ReceiptFormat {
		return r, fmt.Errorf("it is malformed (%w); write one JSON object with format, kinds, endpoint and token", err)
	}
	return r, r.Check()
}
