package store

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// CopyTo replaces all that is in another store, at the same schema, with what is in this one, which is SQLite.
// It returns how many rows that was. The tables are read from the schema, so that none can be forgotten.
func (t Tx) CopyTo(to Tx) (rows int, err error) {
	// In the order of their making, which puts each after those that it refers to.
	tables, err := all(t, oneColumn[string], `SELECT name FROM sqlite_schema WHERE type = 'table'
		AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'goose_*' AND name NOT GLOB 'session_index*' ORDER BY rowid`)
	if err != nil {
		return 0, err
	}
	for _, table := range slices.Backward(append(slices.Clone(tables), "session_index")) {
		if err := to.exec(`DELETE FROM ` + table); err != nil {
			return 0, err
		}
	}
	for _, table := range tables {
		n, err := t.copyTable(to, table)
		if err != nil {
			return 0, fmt.Errorf("copying %s: %w", table, err)
		}
		rows += n
	}
	return rows, to.indexAll()
}

func (t Tx) copyTable(to Tx, table string) (copied int, err error) {
	type column struct{ name, kind string }
	columns, err := all(t, func(c *column) []any { return []any{&c.name, &c.kind} }, `SELECT name, type FROM pragma_table_info($1) ORDER BY cid`, table)
	if err != nil {
		return 0, err
	}
	var row statement
	var names, places []string
	for _, c := range columns {
		var cell any
		switch c.kind {
		case "TEXT":
			cell = new(sql.NullString)
		case "BIGINT":
			cell = new(sql.NullInt64)
		case "BOOLEAN":
			cell = new(sql.NullBool)
		case "DOUBLE PRECISION":
			cell = new(sql.NullFloat64)
		case "BYTEA":
			cell = new([]byte)
		default:
			return 0, fmt.Errorf("%s has the unknown type %s", c.name, c.kind)
		}
		names, places = append(names, c.name), append(places, row.arg(cell))
	}
	list := strings.Join(names, ", ")
	rows, err := t.tx.Query(`SELECT ` + list + ` FROM ` + table)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	insert := `INSERT INTO ` + table + ` (` + list + `) VALUES (` + strings.Join(places, ", ") + `)`
	for ; rows.Next(); copied++ {
		if err := rows.Scan(row.args...); err != nil {
			return 0, err
		}
		values := slices.Clone(row.args)
		for i, cell := range values {
			if text, ok := cell.(*sql.NullString); ok && text.Valid {
				values[i] = text.String
			} else if data, ok := cell.(*[]byte); ok {
				values[i] = append([]byte{}, *data...) // never nil, which is NULL
			}
		}
		if err := to.exec(insert, values...); err != nil {
			return 0, err
		}
	}
	return copied, rows.Err()
}

// indexAll fills an empty search index.
func (t Tx) indexAll() error {
	for after := int64(unplaced); ; {
		page, err := t.sessionsWhere(`s.place > $1 ORDER BY s.place LIMIT 500`, after)
		if len(page) == 0 {
			return err
		}
		for _, s := range page {
			if err := t.index(s, unplaced); err != nil {
				return err
			}
			after = s.Place
		}
	}
}
