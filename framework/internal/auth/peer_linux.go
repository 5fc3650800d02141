package auth

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"
)

// KnowsPeers says that PeerUID works on this system.
const KnowsPeers = true

// socketID, diagRequest and diagReply are the structures of sock_diag(7).
type socketID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      [2]uint32
}

type diagRequest struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	ID               socketID
}

type diagReply struct {
	Header     unix.NlMsghdr
	_          [4]byte
	ID         socketID
	_          [3]uint32
	UID, Inode uint32
}

var errNoPeer = errors.New("no program of this machine holds its other end")

// PeerUID returns the account that holds the other end of a TCP connection within this machine.
func PeerUID(local, remote netip.AddrPort) (int, error) {
	const all = ^uint32(0)
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: all, ID: socketID{Cookie: [2]uint32{all, all}}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if remote.Addr().Unmap().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], remote.Port())
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], local.Port())
	copy(request.ID.Source[:], remote.Addr().Unmap().AsSlice())
	copy(request.ID.Destination[:], local.Addr().Unmap().AsSlice())

	answer, err := askKernel(request)
	if err != nil {
		return 0, fmt.Errorf("the kernel does not list its sockets: %w", err)
	}
	// In place of a socket that has gone, the kernel may describe one that listens on its port.
	// One that its program has closed has no inode, and shows as root's.
	var reply diagReply
	if binary.Read(bytes.NewReader(answer), binary.NativeEndian, &reply) != nil || reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY ||
		reply.ID.DestinationPort != request.ID.DestinationPort || reply.Inode == 0 {
		return 0, errNoPeer
	}
	return int(reply.UID), nil
}

func askKernel(request diagRequest) ([]byte, error) {
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return nil, err
	}
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)
	if _, err := unix.Write(socket, message); err != nil {
		return nil, err
	}
	answer := make([]byte, 512)
	n, err := unix.Read(socket, answer)
	return answer[:max(n, 0)], err
}
