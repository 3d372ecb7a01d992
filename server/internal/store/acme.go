package store

// An ACME entry is an account's key, or a certificate with its key, from one authority's directory.
func acmePurpose(directory, name string) string { return "acme " + directory + " " + name }

// ACMEEntry returns an entry's PEM text, if there is one.
func (t Tx) ACMEEntry(directory, name string) (text string, found bool, err error) {
	return first(t, oneColumn[string], `SELECT pem FROM private_keys WHERE purpose = $1`, acmePurpose(directory, name))
}

// PutACMEEntry stores an entry, in place of any of that name.
func (t Tx) PutACMEEntry(directory, name, text string) error {
	return t.exec(`INSERT INTO private_keys (purpose, pem) VALUES ($1, $2) ON CONFLICT (purpose) DO UPDATE SET pem = excluded.pem`, acmePurpose(directory, name), text)
}

// DeleteACMEEntry forgets an entry, if there is one.
func (t Tx) DeleteACMEEntry(directory, name string) error {
	return t.exec(`DELETE FROM private_keys WHERE purpose = $1`, acmePurpose(directory, name))
}
