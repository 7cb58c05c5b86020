// The parts of ComfyUI's frontend that Reins uses, and what Reins's server answers.

interface Widget {
  name: string;
  label?: string;
  value: unknown;
  options: { advanced?: boolean };
  element?: HTMLElement;
  hidden?: boolean;
  serialize?: boolean;
  callback?: (...args: unknown[]) => unknown;
}

interface Link {
  origin_id: string | number;
  origin_slot: number;
}

interface Graph {
  id: string;
  nodes: GraphNode[];
  subgraphs: Map<string, Graph>;
  inputNode?: { id: string | number };
  outputNode?: { slots: { linkIds: number[] }[] };
  getLink(id: number): Link | undefined;
  getNodeById(id: string | number): GraphNode | null;
}

interface GraphNode {
  id: string | number;
  type: string;
  comfyClass?: string;
  graph: Graph | null;
  subgraph?: Graph;
  size: [number, number];
  inputs: { name: string; type: string; link: number | null }[];
  widgets?: Widget[];
  properties: Record<string, unknown>;
  showAdvanced?: boolean;
  addWidget(type: string, name: string, value: unknown, callback: () => void, options: object): Widget;
  addDOMWidget(name: string, type: string, element: HTMLElement, options: object): Widget;
  computeSize(): [number, number];
  setSize(size: [number, number]): void;
  setDirtyCanvas(front: boolean, back: boolean): void;
  toggleAdvanced(): void;
  getLayoutWidgets(): Widget[];
  onConfigure?: (...args: unknown[]) => unknown;
  onConnectionsChange?: (...args: unknown[]) => unknown;
  onExecuted?: (...args: unknown[]) => unknown;
  onRemoved?: (...args: unknown[]) => unknown;
}

interface SavedFile {
  filename: string;
  subfolder: string;
  type: string;
}

interface NodeOutput {
  text?: string[];
  files?: SavedFile[];
  reins_pose?: string[];
}

/** The server's messages about a job. Each has only some of these. */
interface JobEvent {
  prompt_id: string;
  node?: string;
  node_id?: string;
  value: number;
  max: number;
}

declare module "*/scripts/app.js" {
  export const app: {
    rootGraph: Graph;
    nodeOutputs: Record<string, NodeOutput | undefined>;
    canvas: {
      graph: Graph | null;
      emitBeforeChange(): void;
      emitAfterChange(): void;
      processMouseWheel(event: WheelEvent): void;
      selectNode(node: GraphNode): void;
    };
    extensionManager: {
      command: { execute(id: string): Promise<void> };
      setting: { get(id: string): unknown };
      toast: { add(message: { severity: string; summary: string; detail: string; life?: number }): void };
    };
    registerExtension(extension: { name: string; nodeCreated(node: GraphNode): void; [hook: string]: unknown }): void;
  };
}

declare module "*/scripts/api.js" {
  export const api: {
    apiURL(route: string): string;
    fetchApi(route: string, options: RequestInit): Promise<Response>;
    addEventListener(name: string, listener: (event: CustomEvent<JobEvent>) => void): void;
  };
}

type XY = [number, number];

interface Layout {
  name: string;
  groups: number[];
  labels: string[];
  modes: Record<string, number[]>;
}

interface OpenPoseFrame {
  canvas_width: number;
  canvas_height: number;
  people: Record<string, number[]>[];
}

interface PoseReport {
  incoming: OpenPoseFrame;
  result: OpenPoseFrame;
  source: number[];
  stale?: unknown;
  background?: SavedFile;
}

interface Answers {
  layout: Layout | null;
  usual_layouts: Layout[];
  weights: number[];
  schedule: XY[];
  skeleton: Record<"pose" | "hand" | "face", { links: XY[]; linkColors: number[][]; colors: number[][] }>;
  pose: { first: OpenPoseFrame; frames: number };
}

interface Answer<Question extends keyof Answers> {
  value?: Answers[Question];
  error?: string;
}

type Part = "pose" | "face" | "hand_left" | "hand_right";

interface Joint {
  x: number;
  y: number;
  shown: boolean;
}

/** A part is empty, or has a place for every joint. */
type Person = Record<Part, Joint[]>;

interface Pose {
  width: number;
  height: number;
  people: Person[];
  source: unknown;
}
