using System;
using System.Collections.Generic;

namespace Tickhall
{
    /// <summary>A game's tile grid.</summary>
    public sealed class Grid
    {
        private const int MaxCells = 1 << 20;
        private const double One = 1L << 32;
        private readonly ushort[] tiles;

        internal Grid(ref Reader reader)
        {
            var head = new List<Value>(reader.Any().Items);
            if (head.Count < 6) throw TickhallException.Malformed("a grid with no size");
            (Width, Height) = (head[0].AsInt, head[1].AsInt);
            if (Width < 0 || Height < 0 || (long)Width * Height > MaxCells) throw TickhallException.Malformed("a grid that is too large");
            Origin = new Vec(head[2].AsDouble, head[3].AsDouble) / One;
            CellSize = new Vec(head[4].AsDouble, head[5].AsDouble) / One;
            tiles = new ushort[Width * Height];
        }

        public int Width { get; }
        public int Height { get; }
        public Vec Origin { get; }
        public Vec CellSize { get; }

        /// <summary>The tile in a cell, or 0 outside the grid.</summary>
        public int this[int x, int y] => (uint)x < Width && (uint)y < Height ? tiles[(y * Width) + x] : 0;

        /// <summary>The tile under a point.</summary>
        public int At(Vec point) => this[(int)Math.Floor((point.X - Origin.X) / CellSize.X), (int)Math.Floor((point.Y - Origin.Y) / CellSize.Y)];

        internal void Apply(ref Reader reader, int count, List<int>? changed)
        {
            ushort tile = 0;
            for (int cell = 0; count > 0; count--)
            {
                long code = reader.Int(), run = code >= 0 ? 1 : (1 - code) / 2;
                if (code > ushort.MaxValue || run < 1 || run > tiles.Length - cell) throw TickhallException.Malformed("cells beyond the grid");
                if (code >= 0) tile = (ushort)code;
                if (code < 0 && code % 2 == 0)
                {
                    cell += (int)run;
                    continue;
                }
                for (; run > 0; run--, cell++)
                {
                    if (tiles[cell] != tile) changed?.Add(cell);
                    tiles[cell] = tile;
                }
            }
        }
    }
}
