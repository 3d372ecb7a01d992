package ports

import "testing"

func TestProcIsRead(t *testing.T) { agrees(t, fromProc) }

func TestNetlinkIsRead(t *testing.T) {
	if _, err := fromNetlink(0); err != nil {
		t.Skipf("this kernel does not answer sock_diag: %v", err)
	}
	agrees(t, fromNetlink)
}
