package sheet

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCellsThatASpreadsheetWouldRunAreQuoted(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, WriteCSV(&out, [][]string{{"+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", "-1.5e3", "a=b", "a;=1", ""}}))
	assert.Equal(t, "'+A1,'-A1,'@SUM(A1),' =1,'\t'=1,'\\r=1,'＝1,-1.5e3,a=b,a;'=1,\n", out.String())
}
