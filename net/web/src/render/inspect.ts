// What can be told about any entity from its schema alone.
import type { AnyGame, EntityOf, Motion, Schema, SchemaField, Vec } from "../client/index.js";
import { toJson } from "./dom.js";

export type AnyEntity = EntityOf<AnyGame>;

export class Inspector {
  constructor(private readonly schema: Schema) {}

  fields(entity: AnyEntity): SchemaField[] {
    return this.schema.entities.find(({ name }) => name === entity.$type)?.fields ?? [];
  }

  /** The value of the entity's first field of a kind. */
  first<T>(entity: AnyEntity, kind: SchemaField["kind"]): T | undefined {
    const field = this.fields(entity).find((other) => other.kind === kind);
    return field && (entity[field.name] as T);
  }

  position(entity: AnyEntity): Vec | undefined {
    return this.first<Motion>(entity, "motion")?.pos ?? this.first<Vec>(entity, "vec");
  }

  /** One line for each field. A place is the client's estimate, and is marked as one. */
  describe(entity: AnyEntity): string[] {
    return this.fields(entity).map(({ name, kind }) => {
      const value = kind === "motion" ? (entity[name] as Motion).pos : entity[name];
      const text =
        kind === "motion" || kind === "vec" ? Object.values(value as Vec).map((n) => n.toFixed(1)) : undefined;
      return text ? `${name} ≈ ${text.join(", ")}` : `${name} ${toJson(value, 2).slice(0, 120)}`;
    });
  }
}
