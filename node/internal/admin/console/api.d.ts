// The admin API's JSON, for checking the console's scripts. A Go test holds the
// fields to the OpenAPI description.
declare namespace Api {
  type Tone = 'good' | 'warn' | 'bad' | 'accent' | 'plain';
  /** A page of the console. It keeps itself up to date until the signal aborts. */
  type View = (signal: AbortSignal) => HTMLElement[];
  type Page<Item> = { items: Item[]; offset: number; total: number };

  /** The answers to GET, by path. */
  type Reads = {
    status: Status;
    network: Network;
    destinations: Page<Destination>;
    subscriptions: Page<Subscription>;
    consumers: Page<Consumer>;
    connections: Page<Connection>;
    bridges: Page<Bridge>;
    'virtual-destinations': Page<VirtualDestination>;
    scheduled: Page<Scheduled>;
    messages: Messages;
    explain: Explanation;
  };
  /** The answers to POST, by path. */
  type Changes = { destinations: Done; messages: Sent; 'bridges/release': Released };

  interface Advisory {
    time: string; topic?: string; summary?: string; properties?: Record<string, unknown>; dropped?: number;
  }

  interface Bridge {
    id: string; connector: string; remote: string; remoteId?: string; address?: string; provider?: string;
    outbound: boolean; duplex: boolean; state: string; since?: string; lastError?: string; sent: number; received: number;
    inDoubt: number; sendRate: number; receiveRate: number; demand?: Demand[];
  }

  interface BulkRequest {
    destination: string; ids?: string[]; selector?: string; limit?: number; to?: string;
  }

  interface Cluster {
    broker: string; id: string; master?: string; term: number; commitIndex: number; appliedIndex: number; nodes: Node[];
    warnings?: string[];
  }

  interface Connection {
    id: string; clientId?: string; user?: string; protocol: string; address?: string; since?: string; consumers: number;
    producers: number;
  }

  interface Consumer {
    id: string; connection: string; clientId?: string; destination: string; selector?: string; subscription?: string;
    prefetch: number; inFlight: number; pending: number; delivered: number; acknowledged: number; priority: number;
    exclusive: boolean; browser: boolean; network: boolean; stall?: string;
  }

  interface Demand {
    destination: string; selector?: string; consumers: number; hops: number; durable?: boolean; static?: boolean;
    virtual?: boolean; blocked?: boolean;
  }

  interface Destination {
    destination: string; kind: string; name: string; depth: number; bytes: number; inFlight: number; enqueued: number;
    dequeued: number; expired: number; deadLettered: number; consumers: number; producers: number; full: boolean;
    deadLetter: boolean; enqueueRate: number; dequeueRate: number;
  }

  interface Done {
    message: string;
  }

  interface Error {
    code: string; message: string; master?: string;
  }

  interface Explanation {
    destination: string; stuck: boolean; summary: string; findings: Finding[];
  }

  interface Finding {
    reason: string; severity: string; text: string; remedy?: string;
  }

  interface Forward {
    destination: string; selector?: string;
  }

  interface Listener {
    name: string; url: string;
  }

  interface Message {
    id: string; type: string; destination: string; originalDestination?: string; persistent: boolean; priority: number;
    timestamp?: string; expires?: string; correlationId?: string; replyTo?: string; jmsType?: string; group?: string;
    redeliveries: number; inFlight: boolean; properties?: Record<string, unknown>; size: number; body: string;
    encoding: string; truncated: boolean;
  }

  interface Messages {
    items: Message[]; next?: string;
  }

  interface Network {
    self: string; sites: Site[];
  }

  interface Node {
    name: string; id?: string; role: string; voter: boolean; reachable: boolean; lag: number; raft?: string;
    adminUrl?: string;
  }

  interface Progress {
    done: number; of: number; finished?: boolean; error?: Error;
  }

  interface Released {
    transfers: number;
  }

  interface Scheduled {
    due: string; message: Message;
  }

  interface Sent {
    id: string;
  }

  interface Site {
    id: string; broker: string; provider: string; nodes: Node[]; bridges: Bridge[]; reported: boolean; depth: number;
    clients: number; ageMillis: number;
  }

  interface Status {
    version: string; node: string; role: string; ready: boolean; started: string; cluster: Cluster; store: Store;
    listeners?: Listener[]; totals?: Totals;
  }

  interface Store {
    diskBytes: number; liveBytes: number; freeBytes: number; full: boolean;
  }

  interface Subscription {
    clientId: string; name: string; destination: string; selector?: string; active: boolean; depth: number;
    enqueued: number; dequeued: number; enqueueRate: number; dequeueRate: number;
  }

  interface Totals {
    queues: number; topics: number; connections: number; consumers: number; depth: number; enqueued: number;
    dequeued: number; scheduled: number; preparedXA: number; memory: Usage; store: Usage; temp: Usage; enqueueRate: number;
    dequeueRate: number;
  }

  interface Usage {
    used: number; limit: number;
  }

  interface VirtualDestination {
    kind: string; name: string; runtime?: boolean; dormant?: string; forwardTo?: Forward[]; forwardOnly?: boolean; prefix?: string;
    postfix?: string; selectorAware?: boolean; local?: boolean;
  }
}
