package product

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/google/renameio/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

// receipt is one that this process wrote.
type receipt struct {
	proto.Receipt
	home home.Dir
	name string
}

func (r receipt) path() string { return r.home.Path(proto.ReceiptDir, r.name+".json") }

func writeReceipt(settings Settings, endpoint string) (r receipt, err error) {
	r = receipt{home: settings.Home, name: settings.Name, Receipt: proto.Receipt{
		Format: proto.ReceiptFormat, Kinds: settings.Kinds, Names: settings.Names, Endpoint: endpoint, Token: rand.Text() + rand.Text(),
	}}
	if err := proto.CheckName("product", r.name); err != nil {
		return r, err
	} else if err := r.Check(); err != nil {
		return r, err
	}
	if r.home == "" {
		if r.home, err = home.Default(); err != nil {
			return r, err
		}
	}
	data, err := json.MarshalIndent(r.Receipt, "", "  ")
	if err != nil {
		return r, err
	}
	dir := r.home.Path(proto.ReceiptDir)
	if err := r.home.Locked(func() error {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		// Not renameio.WriteFile, which would keep the mode of an earlier receipt.
		file, err := renameio.NewPendingFile(r.path(), renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
		if err != nil {
			return err
		}
		defer file.Cleanup() //nolint:errcheck // a draft that stays is never read
		if _, err := file.Write(append(data, '\n')); err != nil {
			return err
		}
		return file.CloseAtomicallyReplace()
	}); err != nil {
		return r, fmt.Errorf("writing the product's receipt: %w", err)
	}
	return r, nil
}

// remove leaves alone the receipt of a product that has taken over the name.
func (r receipt) remove() error {
	return r.home.Locked(func() error {
		data, err := os.ReadFile(r.path())
		if err == nil && bytes.Contains(data, []byte(r.Token)) {
			err = os.Remove(r.path())
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
