package store

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/purserhq/purser/proto/access"
)

// exec runs a statement. Here and in all, placeholders must first appear in rising order, because
// SQLite numbers them by position.
func (t Tx) exec(statement string, args ...any) error {
	t.step()
	_, err := t.tx.ExecContext(t.ctx, statement, t.engine.storable(args)...)
	return err
}

// all returns a query's rows. columns says where in a T each column goes.
func all[T any](t Tx, columns func(*T) []any, query string, args ...any) ([]T, error) {
	t.step()
	rows, err := t.tx.QueryContext(t.ctx, query, t.engine.storable(args)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var list []T
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		list = append(list, row)
	}
	return list, rows.Err()
}

// first returns a query's first row, if it has one.
func first[T any](t Tx, columns func(*T) []any, query string, args ...any) (row T, found bool, err error) {
	return only(all(t, columns, query, args...))
}

func only[T any](list []T, err error) (row T, found bool, _ error) {
	if err != nil || len(list) == 0 {
		return row, false, err
	}
	return list[0], true, nil
}

// allBy returns a query's rows by their first column, which columns leaves out.
func allBy[T any](t Tx, columns func(*T) []any, query string, args ...any) (map[string][]T, error) {
	type row struct {
		key   string
		value T
	}
	rows, err := all(t, func(r *row) []any { return append([]any{&r.key}, columns(&r.value)...) }, query, args...)
	byKey := map[string][]T{}
	for _, r := range rows {
		byKey[r.key] = append(byKey[r.key], r.value)
	}
	return byKey, err
}

func (t Tx) count(query string, args ...any) (int, error) {
	n, _, err := first(t, oneColumn[int], query, args...)
	return n, err
}

func oneColumn[T any](v *T) []any { return []any{v} }

// NameKey returns what two names share if they differ only in letter case.
func NameKey(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// Precision is how finely times are stored.
const Precision = time.Microsecond

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// timeColumn scans what micros wrote.
type timeColumn struct{ to *time.Time }

func (c timeColumn) Scan(value any) error {
	n, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", value)
	}
	if n != 0 {
		*c.to = time.UnixMicro(n).UTC()
	}
	return nil
}

// capsColumn scans names, which unlike bits do not depend on the order of constants.
type capsColumn struct{ to *access.Caps }

func (c capsColumn) Scan(value any) (err error) {
	*c.to, err = access.ParseCaps(fmt.Sprintf("%s", value))
	return err
}

type jsonColumn struct{ to any }

func (c jsonColumn) Scan(value any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", value), c.to) }
