package membership

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestRecoveryForcesASurvivorIntoServiceUnderANewIdentity(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b")
	survivor, lost := nodes[0], nodes[1]
	s.write(0, 10)
	survivor.awaitNumbers(10)
	survivor.compact()
	s.write(10, 20)
	old := survivor.GroupID()
	lost.stop()
	survivor.stop()

	found, err := Inspect(survivor.files, "/")
	if err != nil || found.GroupID != old || len(found.Peers) != 1 || found.Peers[0] != "b" {
		t.Fatalf("Inspect = %+v, %v", found, err)
	}
	must(t, Recover(survivor.files, "/"))
	survivor.start().awaitNumbers(20)
	s.write(20, 30)
	if survivor.GroupID() == old {
		t.Error("the recovered broker has its old identity")
	}

	if err := lost.awaitRefusal(); !errors.Is(err, ErrForeignData) || !strings.Contains(err.Error(), "recovered") {
		t.Errorf("the lost node came back: %v, want ErrForeignData", err)
	}
	lost.wipe()
	lost.start().awaitNumbers(30)
	s.awaitVoters("a", "b")
}

func TestAStoreWithoutAnIdentityBecomesANewBroker(t *testing.T) {
	s := newSite(t)
	n := s.form("a")[0]
	s.write(0, 10)
	n.compact()
	old := n.GroupID()
	n.stop()
	last, _ := n.logs.LastIndex()
	must(t, n.logs.DeleteRange(last, last))
	n.files, n.options.Replicas = vfs.NewMem(), 3
	n.start()
	s.write(10, 11)
	if n.awaitNumbers(11); n.GroupID() == old {
		t.Error("a restored broker has the identity of the original")
	}
}

func TestUnusableDirectoriesAreRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(*testing.T, *testNode)
		want  string
	}{
		"no log":  {func(_ *testing.T, n *testNode) { n.loseLog() }, "no log"},
		"witness": {func(_ *testing.T, n *testNode) { n.options.Witness, n.options.Replicas = true, 3 }, "leave out --witness"},
		"flipped bit": {func(t *testing.T, n *testNode) {
			f, err := n.files.OpenReadWrite("/"+IdentityFile, vfs.WriteCategoryUnspecified)
			must(t, err)
			data, err := io.ReadAll(f)
			must(t, err)
			_, err = f.WriteAt([]byte("c"), int64(bytes.Index(data, []byte("a#"))))
			must(t, errors.Join(err, f.Close()))
		}, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newSite(t).form("a")[0]
			n.stop()
			tc.spoil(t, n)
			if err := n.tryStart(); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("Start = %v, want %q", err, tc.want)
			}
		})
	}
}

func TestOnlyANodeWithMessagesCanBeRecovered(t *testing.T) {
	s := newSite(t)
	witness := s.form("a", "witness")[1]
	witness.stop()
	for _, files := range []vfs.FS{witness.files, vfs.NewMem()} {
		if err := Recover(files, "/"); !errors.Is(err, ErrRefused) {
			t.Errorf("Recover = %v, want a refusal", err)
		}
	}
}

func TestTheIdentitySurvivesPowerLoss(t *testing.T) {
	files := vfs.NewCrashableMem()
	ids, err := openIdentity(files, "/")
	must(t, err)
	must(t, ids.set(func(id *identity) { id.Broker, id.Server = "<east>", "a#1" }))
	after, err := openIdentity(files.CrashClone(vfs.CrashCloneCfg{}), "/")
	if err != nil || after.get().Server != "a#1" || after.get().Broker != "<east>" {
		t.Errorf("after a crash: %+v, %v", after, err)
	}
}

func TestOptionsAreChecked(t *testing.T) {
	found := siteView{}
	for want, o := range map[string]Options{
		"--cluster-insecure":  {Listen: "0.0.0.0:7000"},
		"skein tls init":      {Listen: "mq1.example:7000"},
		"--raft and --gossip": {Replicas: 3, Listen: "127.0.0.1:0"},
		"from 1 to":           {Replicas: -1},
		"by itself":           {Witness: true},
		"host:port":           {Listen: "127.0.0.1", Discovery: found},
		"give --raft too":     {Advertise: "127.0.0.1:1"},
		"--election-timeout":  {Timeout: 1},
		"--node":              {Node: "a#b"},
	} {
		if err := Check(vfs.NewMem(), "/", o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Check(%+v) = %v, want %q", o, err, want)
		}
	}
	for _, o := range []Options{{}, {Listen: "[::1]:7000"}, {Listen: ":7000", Insecure: true}, {Listen: ":7000", TLS: TLSFiles{"a", "b", "c"}}} {
		if err := Check(vfs.NewMem(), "/", o); err != nil {
			t.Errorf("Check(%+v) = %v", o, err)
		}
	}
}
